#include "pipelines/sources/source_thread.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <random>
#include <shared_mutex>
#include <utility>

#include "hal/frames/layout.h"
#include "pipelines/sources/common/driver_call.h"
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

/// After a refused login. It doubles with each one in a row, since some cameras lock an account after seven.
constexpr std::chrono::minutes kFirstLoginPause(5), kLongestLoginPause(60);

/// Tells when a live source has gone wrong without saying so.
class StallDetector {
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

/// A flag that can be slept on.
class Flag {
 public:
  void set() {
    const std::lock_guard<std::mutex> lock(mutex_);
    set_ = true;
    changed_.notify_all();
  }

  bool is_set() const { return wait(Milliseconds(0)); }

  /// Returns whether it is set.
  bool wait(Milliseconds timeout) const {
    std::unique_lock<std::mutex> lock(mutex_);
    return timeout.count() > 0 ? changed_.wait_for(lock, timeout, [&] { return set_; }) : set_;
  }

 private:
  mutable std::mutex mutex_;
  mutable std::condition_variable changed_;
  bool set_ = false;
};

/// A source, each call into which is on record while it lasts.
class GuardedSource {
 public:
  GuardedSource(const CameraSettings& settings, const SourceOptions& options) : name_(settings.name) {
    const DriverCall call(name_, DriverCall::Kind::open);
    source_ = open_source(settings, options);
  }
  GuardedSource(const GuardedSource&) = delete;
  GuardedSource& operator=(const GuardedSource&) = delete;
  ~GuardedSource() {
    const DriverCall call(name_, DriverCall::Kind::stop);
    source_.reset();
  }

  std::optional<Capture> read() {
    const DriverCall call(name_, DriverCall::Kind::read);
    return source_->read();
  }

  bool ended() const { return source_->ended(); }
  const SourceInfo& info() const { return source_->info(); }

 private:
  const std::string name_;
  std::unique_ptr<Source> source_;
};

}  // namespace

class SourceThread::Loop {
 public:
  Loop(CameraSettings settings, SourceOptions options, Events events)
      : settings_(std::move(settings)), options_(std::move(options)), events_(std::move(events)) {
    if (!options_.on_packet) return;
    options_.on_packet = [this, forward = options_.on_packet](const Packet& packet) {
      emit(forward, packet);
    };
  }

  void run() {
    live_ = expect_live(settings_);
    if (options_.decode) vet_routes(settings_, options_.gpu);
    keep_open();
    emit(events_.on_end);
    finished.set();
  }

  /// Waits for the events that are being delivered, and lets no more out.
  void mute() {
    const std::unique_lock<std::shared_mutex> lock(emitting_);
    muted_ = true;
  }

  Flag stop, finished;
  std::atomic<bool> login_wanted{false};

 private:
  template <class Event, class... Arguments>
  void emit(const Event& event, Arguments&&... arguments) {
    const std::shared_lock<std::shared_mutex> lock(emitting_);
    if (event && !muted_) event(std::forward<Arguments>(arguments)...);
  }

  void keep_open() {
    std::minstd_rand random(static_cast<unsigned>(std::hash<std::string>()(settings_.name)));
    std::uniform_real_distribution<double> spread(0.75, 1);  // Cameras that fell together retry apart.
    for (Milliseconds back_off = kShortestRetry;; back_off = std::min(2 * back_off, kLongestRetry)) {
      // The last opening may still have the device, and each that is stuck keeps its threads and buffers.
      while (!await_driver_calls(settings_.name, kReadTimeout) && !stop.wait(kReadTimeout)) continue;
      if (stop.is_set()) return;
      const SteadyClock::time_point start = SteadyClock::now();
      login_wanted = false;
      StallDetector stalls;
      attempt([&] { play(stalls); });
      if (stalls.was_healthy()) back_off = kShortestRetry;
      if (std::exchange(login_refused_, false) && live_) pause_logins();
      const Milliseconds left = back_off * spread(random) - (SteadyClock::now() - start);
      if (!live_ || stop.wait(std::max(left, kShortestRetry / 2))) return;
      emit(events_.on_reconnect);
    }
  }

  void pause_logins() {
    const SteadyClock::time_point end = SteadyClock::now() + login_pause_;
    while (SteadyClock::now() < end && !login_wanted && !stop.wait(4 * kReadTimeout)) continue;
    login_pause_ = std::min(2 * login_pause_, kLongestLoginPause);
  }

  template <class Action>
  bool attempt(const Action& action) {
    try {
      action();
      return true;
    } catch (const std::exception& error) {
      const bool bad_input = dynamic_cast<const InputError*>(&error) != nullptr;
      login_refused_ = dynamic_cast<const LoginRefused*>(&error) != nullptr;
      std::string cause = redact(error.what(), settings_);
      if (login_refused_ && settings_.awaited)
        cause += fmt::format(". The next try is in {} minutes, or at a reload", login_pause_.count());
      if (!stop.is_set()) emit(events_.on_failure, cause, live_, bad_input);
      return false;
    }
  }

  void play(StallDetector& stalls) {
    GuardedSource source(settings_, options_);
    bool first = true;
    while (!stop.is_set() && !source.ended()) {
      const bool read = attempt([&] {
        std::optional<Capture> capture = source.read();
        live_ = source.info().live;
        if (live_ && source.ended()) throw Error("the stream ended");
        if (!capture) return live_ ? stalls.saw_nothing(source.info()) : void();
        if (options_.decode) hal::frames::check_frame(capture->frame);
        if (live_) stalls.saw(*capture);
        options_.known_live = live_;
        login_pause_ = kFirstLoginPause;
        emit(events_.on_capture, std::move(*capture), source.info(), std::exchange(first, false));
      });
      if (!read && (live_ || kind_of(settings_) != SourceKind::files)) return;
    }
  }

  const CameraSettings settings_;
  SourceOptions options_;
  const Events events_;
  bool live_ = false, login_refused_ = false;
  std::chrono::minutes login_pause_ = kFirstLoginPause;
  std::shared_mutex emitting_;  ///< Shared, since packets come on a decoder's thread.
  bool muted_ = false;
};

SourceThread::SourceThread(CameraSettings settings, SourceOptions options, Events events)
    : loop_(std::make_shared<Loop>(std::move(settings), std::move(options), std::move(events))),
      thread_([loop = loop_] { loop->run(); }) {}

SourceThread::~SourceThread() { join(SteadyClock::now() + std::chrono::seconds(2)); }

void SourceThread::retry_login() { loop_->login_wanted = true; }

void SourceThread::stop() { loop_->stop.set(); }

void SourceThread::join(SteadyClock::time_point deadline) {
  if (!thread_.joinable()) return;
  stop();
  const bool finished = loop_->finished.wait(deadline - SteadyClock::now());
  loop_->mute();
  finished ? thread_.join() : thread_.detach();
}

}  // namespace saccade::sources
