#include "cli/support/detect_job.h"

#include <algorithm>

#include "base/log.h"
#include "pipelines/batching/summary.h"
#include "pipelines/core/standard_output.h"
#include "pipelines/core/stop.h"
#include "pipelines/sources/playlist.h"
#include "runtime/image/image.h"

namespace saccade::cli {
namespace {

constexpr const char* kModel = "model";
constexpr int kFileBatch = 8;

sources::CameraSettings camera_for(const std::string& input) {
  sources::CameraSettings settings;
  settings.name = sources::redact(input);
  settings.uri = input;
  settings.model = kModel;
  settings.awaited = false;
  return settings;
}

/// Whether it is a live input that has failed without ever giving a frame.
bool unreachable(const CameraStatus& camera) {
  return camera.width == 0 && !camera.error.empty() && camera.live;
}

}  // namespace

DetectJob::DetectJob(DetectOptions options, const tiling::Layout& layout)
    : options_(std::move(options)), layout_(layout) {
  if (options_.frames && *options_.frames < 1) throw InputError("--frames must be at least 1");
  sources::CameraSettings local;
  for (const std::string& input : options_.inputs) {
    sources::CameraSettings camera = camera_for(input);
    sources::check_source(camera);
    if (sources::kind_of(camera) == sources::SourceKind::files) {
      local.files.push_back(input);
      continue;
    }
    const auto same_name = [&](const sources::CameraSettings& other) { return other.name == camera.name; };
    if (std::any_of(cameras_.begin(), cameras_.end(), same_name))
      throw InputError(camera.name + " is given twice");
    cameras_.push_back(std::move(camera));
  }
  if (!local.files.empty()) {
    local.name = local.files.size() == 1 ? local.files.front() : "files";
    local.model = kModel;
    local.frame_limit = options_.frames.value_or(0);
    cameras_.insert(cameras_.begin(), std::move(local));
  }
  if (!options_.draw.empty()) gallery_.emplace(options_.draw, options_.inputs);
}

int DetectJob::frames_at_once() const {
  int from_files = 0;
  for (const std::string& input : cameras_.front().files)
    if (from_files < kFileBatch) from_files += is_image(input) ? 1 : kFileBatch;
  return std::max(static_cast<int>(cameras_.size()) * tiling::usual_regions(layout_),
                  std::min(from_files, kFileBatch));
}

int DetectJob::run(std::shared_ptr<engine::Engine> detector, Display display) {
  display_ = std::move(display);
  batching::Pipeline pipeline({[this](FrameResult&& result) {
    print(result);
    return batching::Sequel{};
  }});
  pipeline.set_model(kModel, std::move(detector));
  start_ = sources::SteadyClock::now();
  for (const sources::CameraSettings& camera : cameras_) pipeline.set_camera(camera, {layout_});
  while (!pipeline.wait(sources::kReadTimeout) && !stop_requested() && supervise(pipeline)) continue;
  pipeline.drain();
  pipeline.wait({});
  for (CameraStatus& camera : pipeline.cameras()) closed_.push_back(std::move(camera));
  return finish(pipeline.models().front());
}

void DetectJob::print(FrameResult& result) {
  std::unique_lock<std::mutex> lock(mutex_);
  const bool local = !result.file.empty();
  if (reader_left_ || (!local && options_.frames && printed_[result.camera] == *options_.frames)) return;
  ++printed_[result.camera];
  ++frames_;
  only_images_ &= result.still;
  if (local) {
    result.index = result.file_index;
    result.pts_ms = result.file_pts_ms;
  }
  const std::string& source = local ? result.file : result.camera;
  const std::string text =
      options_.json ? json_line(source, result) + "\n" : batching::text_lines(source, result);
  if (!text.empty()) display_.make_room();
  reader_left_ = !write_results(text);
  lock.unlock();
  if (gallery_) gallery_->add(result);
  last_ = sources::SteadyClock::now();
}

bool DetectJob::supervise(batching::Pipeline& pipeline) {
  std::int64_t total = 0;
  const std::vector<CameraStatus> cameras = pipeline.cameras();
  for (const CameraStatus& camera : cameras) {
    const bool local = camera.name == cameras_.front().name && !cameras_.front().files.empty();
    total += local ? camera.total : options_.frames.value_or(camera.total);
    if (unreachable(camera) || (!local && options_.frames && camera.frames >= *options_.frames)) {
      pipeline.remove_camera(camera.name);
      closed_.push_back(camera);
    }
  }
  const std::lock_guard<std::mutex> lock(mutex_);
  display_.progress("Frames", frames_, cameras_.size() == 1 ? total : 0);
  return !reader_left_ && closed_.size() < cameras_.size();
}

int DetectJob::finish(const ModelStatus& model) {
  display_.make_room();
  int status = 0;
  for (const CameraStatus& camera : closed_) {
    if (unreachable(camera)) log::error("{}", sources::with_name(camera.name, camera.error));
    if (unreachable(camera) || (!camera.live && !camera.error.empty()))
      status = std::max(status, camera.bad_input ? 2 : 1);
  }
  if (gallery_) {
    status == 0 ? gallery_->finish() : gallery_->abandon();
    if (gallery_->files_written() > 0) log::info("Drew the detections in {}", options_.draw);
  }
  if (frames_ > (only_images_ ? 1 : 0))
    log::info("{}", batching::summary(closed_, model, frames_,
                                      std::chrono::duration<double>(last_ - start_).count()));
  return status;
}

}  // namespace saccade::cli
