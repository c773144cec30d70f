#include "pipelines/sources/feed.h"

#include <fmt/core.h>

#include <algorithm>
#include <random>
#include <utility>

#include "hal/frames/layout.h"
#include "saccade/error.h"

namespace saccade::sources {
namespace {

constexpr Milliseconds kSilence(5000);
/// It answers but has given no picture, as on a slow link or while waiting for a key frame.
constexpr Milliseconds kFirstPicture(30000);
constexpr Milliseconds kShortestRetry(250);
/// From the start of one attempt to the next, so a camera is back within this of its return.
constexpr Milliseconds kLongestRetry(4000);
/// A connection that lasts this long resets the back-off.
constexpr Milliseconds kHealthy(2000);

/// Tells when a live source has gone wrong without saying so.
class Watch {
 public:
  void saw(const Capture& capture) {
    const Frame& frame = capture.frame;
    if (frames_ > 0 && (frame.width != width_ || frame.height != height_))
      throw Error(fmt::format("the resolution changed from {}x{} to {}x{}", width_, height_, frame.width,
                              frame.height));
    const SteadyClock::time_point now = SteadyClock::now();
    if (frames_++ == 0)
      first_ = now;
    else
      interval_ = now - heard_;
    heard_ = now;
    width_ = frame.width;
    height_ = frame.height;
  }

  void saw_nothing(const SourceInfo& info) {
    const SteadyClock::time_point now = SteadyClock::now();
    if (std::exchange(signs_, info.signs_of_life) != info.signs_of_life) signed_ = now;
    if (frames_ == 0 && info.packets == 0 && now - signed_ >= kSilence) give_up("answer", kSilence);
    const Milliseconds patience =
        frames_ == 0 ? kFirstPicture
                     : std::max({kSilence, 3 * interval_, Milliseconds(info.fps > 0 ? 3000 / info.fps : 0)});
    if (now - heard_ >= patience) give_up("picture", patience);
  }

  bool was_healthy() const { return frames_ > 0 && heard_ - first_ >= kHealthy; }

 private:
  [[noreturn]] static void give_up(const char* awaited, Milliseconds patience) {
    throw Error(fmt::format("no {} for {:.0f} s", awaited, patience.count() / 1000));
  }

  SteadyClock::time_point heard_ = SteadyClock::now();
  SteadyClock::time_point signed_ = heard_;  ///< The last sign of life.
  std::int64_t signs_ = 0;
  SteadyClock::time_point first_;
  Milliseconds interval_{0};
  std::int64_t frames_ = 0;
  int width_ = 0;
  int height_ = 0;
};

class Feed {
 public:
  Feed(const CameraSettings& settings, const SourceOptions& options, const FeedEvents& events,
       const StopFlag& stop)
      : settings_(settings), options_(options), events_(events), stop_(stop), live_(expect_live(settings)) {}

  void run() {
    std::minstd_rand random(static_cast<unsigned>(std::hash<std::string>()(settings_.name)));
    std::uniform_real_distribution<double> spread(0.75, 1);  // Cameras that fell together retry apart.
    for (Milliseconds back_off = kShortestRetry;; back_off = std::min(2 * back_off, kLongestRetry)) {
      const SteadyClock::time_point start = SteadyClock::now();
      Watch watch;
      attempt([&] { play(*open_source(settings_, options_), watch); });
      if (watch.was_healthy()) back_off = kShortestRetry;
      const Milliseconds left = back_off * spread(random) - (SteadyClock::now() - start);
      if (!live_ || stop_.wait(std::max(left, kShortestRetry / 2))) return;
      events_.on_reconnect();
    }
  }

 private:
  template <class Action>
  bool attempt(const Action& action) {
    try {
      action();
      return true;
    } catch (const std::exception& error) {
      const bool bad_input = dynamic_cast<const InputError*>(&error) != nullptr;
      if (!stop_.is_set()) events_.on_failure(redact(error.what(), settings_), live_, bad_input);
      return false;
    }
  }

  void play(Source& source, Watch& watch) {
    bool first = true;
    while (!stop_.is_set() && !source.ended()) {
      const bool read = attempt([&] {
        std::optional<Capture> capture = source.read();
        live_ = source.info().live;
        if (live_ && source.ended()) throw Error("the stream ended");
        if (!capture) return live_ ? watch.saw_nothing(source.info()) : void();
        if (options_.decode) hal::frames::check_frame(capture->frame);
        if (live_) watch.saw(*capture);
        events_.on_capture(std::move(*capture), source.info(), std::exchange(first, false));
      });
      if (!read && (live_ || kind_of(settings_) != SourceKind::files)) return;
    }
  }

  const CameraSettings& settings_;
  const SourceOptions& options_;
  const FeedEvents& events_;
  const StopFlag& stop_;
  bool live_;
};

}  // namespace

void StopFlag::set() {
  const std::lock_guard<std::mutex> lock(mutex_);
  set_ = true;
  changed_.notify_all();
}

bool StopFlag::is_set() const {
  const std::lock_guard<std::mutex> lock(mutex_);
  return set_;
}

bool StopFlag::wait(Milliseconds timeout) const {
  std::unique_lock<std::mutex> lock(mutex_);
  return changed_.wait_for(lock, timeout, [&] { return set_; });
}

void run_feed(const CameraSettings& settings, const SourceOptions& options, const FeedEvents& events,
              const StopFlag& stop) {
  Feed(settings, options, events, stop).run();
}

}  // namespace saccade::sources
