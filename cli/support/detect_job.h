// `saccade detect`: inputs through one detector, to standard output and annotated files.
#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "pipelines/batching/pipeline.h"
#include "pipelines/drawing/gallery.h"
#include "runtime/image/frame_source.h"

namespace saccade::cli {

struct DetectOptions {
  std::vector<std::string> inputs;
  bool json = false;
  std::string draw;
  std::optional<int> frames;  ///< The most to take from each input.
};

class DetectJob {
 public:
  /// The two are never called at once.
  struct Display {
    ProgressCallback progress;
    std::function<void()> make_room;  ///< Before anything else is printed.
  };

  /// Checks the inputs and the output, so that a mistake is reported before a model is loaded.
  DetectJob(DetectOptions options, const tiling::Layout& layout);

  /// For `OpenOptions`.
  int frames_at_once() const;

  /// Runs until the inputs end or `stop_requested()`, and returns the exit status.
  int run(std::shared_ptr<engine::Engine> detector, Display display);

 private:
  void print(FrameResult& result);
  /// Closes a camera that has given its frames or never answered, and returns whether any work remains.
  bool supervise(batching::Pipeline& pipeline);
  int finish(const ModelStatus& model);

  const DetectOptions options_;
  const tiling::Layout layout_;
  std::vector<sources::CameraSettings> cameras_;  ///< The first plays every local input, if there are any.
  std::optional<drawing::Gallery> gallery_;
  std::vector<CameraStatus> closed_;

  std::mutex mutex_;
  Display display_;
  std::map<std::string, std::int64_t> printed_;  ///< By camera.
  std::int64_t frames_ = 0;
  bool only_images_ = true;
  bool reader_left_ = false;
  std::chrono::steady_clock::time_point start_, last_;
};

}  // namespace saccade::cli
