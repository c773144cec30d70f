#include "pipelines/batching/camera.h"

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "pipelines/sources/common/driver_call.h"

namespace saccade::batching {
namespace {

using WallClock = std::chrono::system_clock;

/// What a source has to close in, once its frames are done with.
constexpr std::chrono::milliseconds kCloseTime(1500);

double seconds(sources::SteadyClock::duration duration) {
  return std::chrono::duration<double>(duration).count();
}

WallClock::duration to_wall(sources::Milliseconds duration) {
  return std::chrono::duration_cast<WallClock::duration>(duration);
}

/// A camera that stays down for a month logs each cause once.
void log_outage(const std::string& name, const std::string& cause, const std::string& previous) {
  if (cause == previous)
    log::debug("{}; reconnecting", sources::with_name(name, cause));
  else
    log::warn("{}; reconnecting", sources::with_name(name, cause));
}

}  // namespace

Camera::Camera(const sources::CameraSettings& settings, const Scan& scan, Batcher& batcher, int gpu,
               Hooks hooks)
    : settings_(settings),
      batcher_(batcher),
      hooks_(std::move(hooks)),
      fps_(settings.fps),
      priority_(settings.priority),
      scan_(scan),
      lane_(batcher.add_lane(meter_, settings.priority)) {
  meter_.update([&](CameraStatus& status) {
    status.name = settings.name;
    status.model = settings.model;
    status.live = sources::expect_live(settings);
  });
  sources::SourceOptions options;
  options.gpu = gpu;
  options.timeline = std::make_shared<sources::Timeline>();
  if (settings.packets) options.on_packet = hooks_.on_packet;
  if (options.on_packet && !settings.record_uri.empty()) {
    start_recorder(options);
    options.on_packet = nullptr;
  }
  start(options);
}

Camera::~Camera() { join(sources::SteadyClock::now()); }

bool Camera::adjust(const sources::CameraSettings& settings, const Scan& scan) {
  if (!sources::changes_in_place(settings_, settings) || lane_ == nullptr) return false;
  fps_ = settings.fps;
  priority_ = settings.priority;
  batcher_.set_priority(lane_, priority_);
  thread_->retry_login();
  if (recorder_) recorder_->retry_login();
  const std::lock_guard<std::mutex> lock(scan_mutex_);
  scan_ = scan;
  return true;
}

sources::CameraSettings Camera::settings() const {
  sources::CameraSettings current = settings_;
  current.fps = fps_;
  current.priority = priority_;
  return current;
}

Scan Camera::scan() const {
  const std::lock_guard<std::mutex> lock(scan_mutex_);
  return scan_;
}

void Camera::stop() {
  stopping_ = true;
  thread_->stop();
  if (recorder_) recorder_->stop();
  if (lane_ != nullptr) batcher_.close(lane_);
}

void Camera::join(sources::SteadyClock::time_point deadline) {
  if (lane_ == nullptr) return;
  stop();
  batcher_.drain(lane_, deadline);
  thread_->join(deadline + kCloseTime);
  if (recorder_) recorder_->join(deadline + kCloseTime);
  batcher_.remove_lane(std::exchange(lane_, nullptr));
  sources::await_driver_calls(settings_.name,
                              kCloseTime);  // Its last frame may only now have closed the decoder.
}

CameraStatus Camera::status() const {
  CameraStatus status = meter_.read();
  for (const sources::StuckCall& call : sources::stuck_driver_calls()) {
    if (call.camera != settings_.name) continue;
    status.state = status.live ? CameraState::reconnecting : CameraState::failed;
    status.error = call.cause;
  }
  return status;
}

void Camera::start(const sources::SourceOptions& options) {
  sources::SourceThread::Events events;
  events.on_capture = [this](sources::Capture&& capture, const sources::SourceInfo& info, bool first) {
    take(std::move(capture), info, first);
  };
  events.on_failure = [this](const std::string& cause, bool live, bool bad_input) {
    fail(cause, live, bad_input);
  };
  events.on_reconnect = [this] { meter_.update([](CameraStatus& status) { ++status.reconnects; }); };
  events.on_end = [this] { end(); };
  thread_.emplace(settings_, options, std::move(events));
}

void Camera::start_recorder(sources::SourceOptions options) {
  sources::CameraSettings stream;
  stream.name = settings_.name + " (record_uri)";
  stream.uri = settings_.record_uri;
  stream.username = settings_.username;
  stream.password = settings_.password;
  stream.ca_file = settings_.ca_file;
  stream.transport = settings_.transport;
  options.decode = false;
  const auto outage = std::make_shared<std::string>();
  sources::SourceThread::Events events;
  events.on_capture = [outage](sources::Capture&&, const sources::SourceInfo&, bool) { outage->clear(); };
  events.on_failure = [outage, name = stream.name](const std::string& cause, bool, bool) {
    log_outage(name, cause, std::exchange(*outage, cause));
  };
  recorder_.emplace(stream, std::move(options), std::move(events));
}

void Camera::take(sources::Capture&& capture, const sources::SourceInfo& info, bool first) {
  const sources::SteadyClock::time_point arrived = sources::SteadyClock::now();
  if (first) reading_since_ = arrived;
  if (first || (!capture.file.empty() && capture.file_index == 0)) announce(capture, info);
  pts_ms_ = std::max(pts_ms_, capture.pts_ms);

  auto item = std::make_shared<Batcher::Item>();
  item->captured = capture.captured;
  item->pool_size = capture.pool_size;
  FrameResult& result = item->result;
  result.camera = settings_.name;
  result.index = index_++;
  result.pts_ms = pts_ms_;
  result.live = info.live;
  result.time = info.live ? WallClock::now() - to_wall(arrived - capture.captured)
                          : opened_ + to_wall(sources::Milliseconds(pts_ms_));
  result.file = std::move(capture.file);
  result.file_index = capture.file_index;
  result.file_pts_ms = capture.file_pts_ms;
  result.still = capture.still;
  result.frame = std::move(capture.frame);
  result.frame.rotation = (result.frame.rotation + settings_.rotate) % 360;
  result.pixel_aspect = result.frame.rotation % 180 == 0 ? capture.pixel_aspect : 1 / capture.pixel_aspect;
  const int width = result.width = result.frame.upright_width();
  const int height = result.height = result.frame.upright_height();

  const bool kept = limit_.admit(pts_ms_, fps_);
  if (kept) {
    item->regions = regions_to_read(result);
    batcher_.push(lane_, std::move(item));
  }
  const sources::SteadyClock::time_point queued = sources::SteadyClock::now();
  meter_.update([&](CameraStatus& status) {
    status.width = width;
    status.height = height;
    status.skipped += kept ? 0 : 1;
    status.copies += kept && capture.copied ? 1 : 0;
    status.reading_s += seconds(arrived - reading_since_);
    status.blocked_s += seconds(queued - arrived);
  });
  reading_since_ = queued;
}

std::vector<hal::Region> Camera::regions_to_read(const FrameResult& frame) {
  const Scan wanted = scan();
  std::vector<hal::Region> regions =
      tiling::regions_of(wanted.layout, {frame.width, frame.height}, batcher_.input());
  for (hal::Region& region : regions) region.pixel_aspect = frame.pixel_aspect;
  if (!wanted.motion)
    motion_ = {};
  else if (!motion_.admit({frame.frame, regions.back()}, frame.pts_ms, regions.size() > 1))
    regions.clear();
  return regions;
}

void Camera::announce(const sources::Capture& capture, const sources::SourceInfo& info) {
  bool news = info.live;
  meter_.update([&](CameraStatus& status) {
    news |= !capture.still && (status.decoder != info.decoder || status.route != info.route);
    status.state = CameraState::streaming;
    status.live = info.live;
    status.decoder = info.decoder;
    status.route = info.route;
    status.total = info.total;
    if (info.live) status.error.clear();
    if (info.live) status.bad_input = false;
  });
  if (!news) return;
  log::info("{}: {}x{}, decoder {}, frames in {}", settings_.name, capture.frame.width, capture.frame.height,
            info.decoder, info.route);
}

void Camera::fail(const std::string& cause, bool live, bool bad_input) {
  std::string previous;
  meter_.update([&](CameraStatus& status) {
    previous = std::exchange(status.error, cause);
    status.bad_input |= bad_input;
    if (live) status.state = CameraState::reconnecting;
  });
  if (live && !settings_.awaited && index_ == 0) return;
  if (live)
    log_outage(settings_.name, cause, previous);
  else if (sources::kind_of(settings_) == sources::SourceKind::files)  // The cause names the file.
    log::error("{}", cause);
  else
    log::error("{}", sources::with_name(settings_.name, cause));
}

void Camera::end() {
  batcher_.close(lane_);
  while (!stopping_ && !batcher_.wait_until_empty(lane_, sources::SteadyClock::now() + sources::kReadTimeout))
    continue;
  if (stopping_) return;
  hooks_.on_end();
  meter_.update([](CameraStatus& status) {
    status.state = status.error.empty() ? CameraState::ended : CameraState::failed;
  });
  hooks_.on_ended();
}

}  // namespace saccade::batching
