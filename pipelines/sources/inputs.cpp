#include "pipelines/sources/inputs.h"

#include <deque>

#include "hal/frames/layout.h"
#include "pipelines/core/stop.h"
#include "pipelines/sources/playlist.h"
#include "runtime/image/image.h"
#include "saccade/error.h"

namespace saccade::sources {
namespace {

constexpr Milliseconds kLiveInterval(250);
constexpr std::chrono::seconds kLiveSilence(30);

/// A decoder's or a camera's buffer must go back to it.
Frame keep(const Frame& frame) {
  const auto bytes = std::make_shared<std::vector<std::uint8_t>>(hal::frames::packed_size(frame));
  Frame copy = hal::frames::pack_frame(frame, bytes->data(), bytes->data());
  copy.memory = Memory::host;
  copy.owner = bytes;
  return copy;
}

/// Some of one video's or camera's frames.
class Sampler {
 public:
  Sampler(const CameraSettings& settings, int limit)
      : settings_(settings), source_(open_source(settings, {})), limit_(limit) {}

  std::optional<Frame> next() {
    SteadyClock::time_point heard = SteadyClock::now();
    while (taken_ < limit_ && !source_->ended() && !stop_requested()) {
      const std::optional<Capture> capture = read();
      if (capture && wanted(*capture, source_->info())) return keep(capture->frame);
      if (capture) heard = SteadyClock::now();
      if (source_->info().live && SteadyClock::now() - heard > kLiveSilence)
        throw Error(settings_.name + ": no picture");
    }
    return std::nullopt;
  }

 private:
  std::optional<Capture> read() try { return source_->read(); } catch (const InputError&) {
    throw;  // It names its file.
  } catch (const Error& error) {
    throw Error(settings_.name + ": " + redact(error.what(), settings_));
  }

  /// Without a known length, a file is sampled by time, as a camera is.
  bool wanted(const Capture& capture, const SourceInfo& info) {
    const bool due = info.total > 0 ? seen_++ * limit_ >= taken_ * info.total : capture.pts_ms >= due_ms_;
    if (!due) return false;
    due_ms_ = capture.pts_ms + 0.95 * kLiveInterval.count();
    ++taken_;
    return true;
  }

  const CameraSettings settings_;
  const std::unique_ptr<Source> source_;
  const std::int64_t limit_;
  std::int64_t seen_ = 0;
  std::int64_t taken_ = 0;
  double due_ms_ = 0;
};

class Inputs : public FrameSource {
 public:
  Inputs(const std::vector<std::string>& inputs, int limit) : limit_(limit) {
    bool only_images = true;
    for (const std::string& input : inputs) {
      CameraSettings settings;
      settings.uri = input;
      check_source(settings);
      const bool local = kind_of(settings) == SourceKind::files;
      for (const std::string& uri : local ? files_of(input) : std::vector<std::string>{input}) {
        waiting_.push_back({uri, local && is_image(uri)});
        only_images &= waiting_.back().image;
      }
    }
    if (only_images) size_ = static_cast<std::int64_t>(waiting_.size());
  }

  std::optional<Frame> next() override {
    for (;;) {
      if (std::optional<Frame> frame = video_ ? video_->next() : std::nullopt) return frame;
      video_.reset();
      if (waiting_.empty()) return std::nullopt;
      const Entry entry = std::move(waiting_.front());
      waiting_.pop_front();
      if (entry.image) return read_image(entry.uri);
      CameraSettings settings;
      settings.name = redact(entry.uri);
      settings.uri = entry.uri;
      video_.emplace(settings, limit_);
    }
  }

  std::int64_t size() const override { return size_; }

 private:
  struct Entry {
    std::string uri;
    bool image;
  };

  const int limit_;
  std::deque<Entry> waiting_;
  std::int64_t size_ = 0;
  std::optional<Sampler> video_;
};

}  // namespace

std::unique_ptr<FrameSource> open_inputs(const std::vector<std::string>& inputs, int limit) {
  return std::make_unique<Inputs>(inputs, limit);
}

}  // namespace saccade::sources
