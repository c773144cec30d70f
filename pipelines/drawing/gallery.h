// `detect --draw`: an annotated file for each image, video or camera.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "pipelines/core/result.h"
#include "pipelines/drawing/video_writer.h"

namespace saccade::drawing {

class Gallery {
 public:
  /// `out` is a file, unless `inputs` are several or a folder, or it is itself a folder or ends in a slash.
  /// Throws InputError when it cannot be written, is of the wrong kind, or would replace an input.
  Gallery(std::string out, const std::vector<std::string>& inputs);

  void add(const FrameResult& result);
  /// Completes the videos. Without this, those not yet complete are discarded.
  void finish();
  /// For when an input has failed. A folder keeps what could be read, but a single file is left as it was.
  void abandon();

  std::int64_t files_written() const { return written_; }

 private:
  struct Reel {
    std::string path;
    std::unique_ptr<VideoWriter> video;  ///< Null when only the last frame is wanted.
    std::optional<Image> last;
    int width = 0;
    int height = 0;
  };

  void check_file(const std::string& input) const;
  void check_folder(const std::vector<std::string>& inputs) const;
  std::string path_for(const FrameResult& result);
  void write_picture(const std::string& path, Image picture);
  void finish(Reel& reel);

  const std::string out_;
  bool folder_ = false;
  std::map<std::string, Reel> reels_;  ///< By camera.
  std::set<std::string> names_;
  std::int64_t written_ = 0;
};

}  // namespace saccade::drawing
