#include "pipelines/sources/playlist.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstring>

#include "base/files.h"
#include "pipelines/sources/common/uri.h"
#include "pipelines/sources/gst/entry.h"
#include "pipelines/sources/image_reader.h"
#include "pipelines/sources/truncation.h"
#include "runtime/image/image.h"
#include "saccade/error.h"

namespace saccade::sources {
namespace {

constexpr double kDefaultIntervalMs = 40;

bool is_media(const std::string& path) {
  const std::string extension = extension_of(path);
  for (const char* known :
       {".mp4", ".m4v", ".mov", ".mkv",  ".webm", ".avi",  ".ts",  ".mts",  ".m2ts", ".mpg",   ".mpeg",
        ".flv", ".wmv", ".3gp", ".h264", ".264",  ".h265", ".265", ".hevc", ".mjpg", ".mjpeg", ".y4m"})
    if (extension == known) return true;
  return is_image(path);
}

std::vector<std::string> inputs_of(const CameraSettings& settings) {
  return settings.files.empty() ? std::vector<std::string>{settings.uri} : settings.files;
}

class Playlist : public Source {
 public:
  Playlist(const CameraSettings& settings, SourceOptions options)
      : settings_(settings), options_(std::move(options)) {
    const std::vector<std::string> inputs = inputs_of(settings);
    for (std::size_t input = 0; input < inputs.size(); ++input)
      for (const std::string& path : files_of(inputs[input]))
        entries_.push_back({path, is_image(path), input});
    taken_.resize(inputs.size());
    options_.timeline = nullptr;
    if (!options_.on_packet) return;
    options_.on_packet = [this, forward = options_.on_packet](Packet packet) {
      packet.pts_ms += start_ms_;
      packet.dts_ms += start_ms_;
      forward(packet);
    };
  }

  std::optional<Capture> read() override {
    while (!ended() && room() == 0) advance();
    if (ended()) return std::nullopt;
    try {
      return entries_[next_].image ? next_image() : next_of_video();
    } catch (const std::exception&) {
      const Entry& entry = entries_[next_];
      advance(entry.image);
      if (!entry.image) check_not_truncated(entry.path);  // A plainer cause than the demuxer's.
      throw;
    }
  }

  bool ended() const override { return next_ == entries_.size(); }
  const SourceInfo& info() const override { return info_; }

 private:
  struct Entry {
    std::string path;
    bool image;
    std::size_t input;
  };

  /// How many more frames the current input may give.
  std::int64_t room() const {
    return (settings_.frame_limit > 0 ? settings_.frame_limit : INT64_MAX) - taken_[entries_[next_].input];
  }

  Capture next_image() {
    if (!images_) start_images();
    Capture capture;
    capture.frame = images_->next();
    capture.captured = SteadyClock::now();
    capture.copied = options_.gpu >= 0;
    capture.still = true;
    place(capture, kDefaultIntervalMs);
    advance(true);
    return capture;
  }

  /// Reads ahead as far as the next video.
  void start_images() {
    std::vector<std::string> paths;
    for (std::size_t i = next_; i < entries_.size() && entries_[i].image; ++i)
      paths.push_back(entries_[i].path);
    const std::size_t cores = std::thread::hardware_concurrency();
    // A detector on the CPU wants the cores for itself.
    const std::size_t threads = options_.gpu < 0 ? 1 : std::clamp<std::size_t>(cores / 2, 1, 8);
    info_ = {false, "libjpeg and libpng", host_route(options_.gpu)};
    if (settings_.frame_limit == 0 && paths.size() == entries_.size())
      info_.total = static_cast<std::int64_t>(paths.size());
    images_.emplace(std::move(paths), threads);
  }

  std::optional<Capture> next_of_video() {
    const std::string& path = entries_[next_].path;
    if (!video_) {
      CameraSettings file;
      file.name = settings_.name;
      file.uri = path;
      video_ = gst::open_stream(file, options_);
    }
    std::optional<Capture> capture = video_->read();
    if (capture) {
      if (file_index_ == 0) describe_video();
      place(*capture, info_.fps > 0 ? 1000 / info_.fps : kDefaultIntervalMs);
    } else if (video_->ended()) {
      check_not_truncated(path);
      if (++plays_ < settings_.repeat)
        replay();
      else
        advance();
    }
    return capture;
  }

  void describe_video() {
    info_ = video_->info();
    info_.total = entries_.size() == 1 ? info_.total * settings_.repeat : 0;
    if (settings_.frame_limit > 0) info_.total = std::min(info_.total, settings_.frame_limit);
  }

  void place(Capture& capture, double interval_ms) {
    capture.file = entries_[next_].path;
    capture.file_index = file_index_++;
    capture.file_pts_ms = capture.pts_ms;
    capture.pts_ms += start_ms_;
    end_ms_ = capture.pts_ms + interval_ms;
    ++taken_[entries_[next_].input];
  }

  void replay() {
    start_ms_ = end_ms_;
    file_index_ = 0;
    if (!video_->rewind()) video_.reset();
  }

  /// `in_step` says that the image reader, if there is one, has just given this entry.
  void advance(bool in_step = false) {
    video_.reset();
    ++next_;
    if (!in_step || ended() || !entries_[next_].image) images_.reset();
    start_ms_ = end_ms_;
    file_index_ = plays_ = 0;
  }

  const CameraSettings settings_;
  SourceOptions options_;
  std::vector<Entry> entries_;
  std::vector<std::int64_t> taken_;  ///< Frames, for each input.
  std::size_t next_ = 0;
  std::int64_t file_index_ = 0;
  int plays_ = 0;
  std::atomic<double> start_ms_{0};  ///< Where the current file begins on the playlist's clock.
  double end_ms_ = 0;
  SourceInfo info_;
  std::optional<ImageReader> images_;
  std::unique_ptr<Source> video_;
};

}  // namespace

std::vector<std::string> files_of(const std::string& input) {
  const std::string path = path_of(input);
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || access(path.c_str(), R_OK) != 0)
    throw InputError(fmt::format("{}: {}", redact(path), std::strerror(errno)));
  if (!S_ISDIR(status.st_mode)) return {path};
  std::vector<std::string> files = list_files(path, is_media);
  if (files.empty()) throw InputError(fmt::format("{}: the folder holds no images or videos", path));
  return files;
}

void check_playlist(const CameraSettings& settings) {
  for (const std::string& input : inputs_of(settings)) {
    CameraSettings first;
    first.uri = files_of(input).front();
    if (!is_image(first.uri)) gst::check_stream(first);
  }
}

std::unique_ptr<Source> open_playlist(const CameraSettings& settings, const SourceOptions& options) {
  return std::make_unique<Playlist>(settings, options);
}

}  // namespace saccade::sources
