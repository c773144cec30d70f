#include "pipelines/batching/pipeline.h"

#include <algorithm>
#include <map>

#include "hal/frames/layout.h"
#include "pipelines/batching/camera.h"
#include "pipelines/batching/worker.h"
#include "pipelines/sources/common/driver_call.h"

namespace saccade::batching {
namespace {

/// How long a closing camera's queued frames may take.
constexpr std::chrono::seconds kGrace(1);

}  // namespace

/// The one thread that changes the maps reads them freely. It never waits for another thread under the lock.
struct Pipeline::State {
  void fail(const std::exception_ptr& error) {
    const std::lock_guard<std::mutex> lock(mutex);
    if (!fatal) fatal = error;
    changed.notify_all();
  }

  Camera::Hooks hooks(const std::string& name) {
    Camera::Hooks made;
    if (callbacks.on_packet)
      made.on_packet = [this, name](const Packet& packet) { callbacks.on_packet(name, packet); };
    made.on_end = [this, name] {
      try {
        if (callbacks.on_end) callbacks.on_end(name);
      } catch (...) {
        fail(std::current_exception());
      }
    };
    made.on_ended = [this] {
      const std::lock_guard<std::mutex> lock(mutex);
      changed.notify_all();
    };
    return made;
  }

  /// Closes them side by side.
  void close(const std::vector<std::string>& names) {
    const sources::SteadyClock::time_point deadline = sources::SteadyClock::now() + kGrace;
    for (const std::string& name : names) cameras.at(name)->stop();
    for (const std::string& name : names) cameras.at(name)->join(deadline);
  }

  /// Replaces any closed camera of that name.
  void open(const sources::CameraSettings& settings, const Scan& scan, Worker& worker) {
    auto camera =
        std::make_unique<Camera>(settings, scan, worker.batcher(), worker.gpu(), hooks(settings.name));
    const std::lock_guard<std::mutex> lock(mutex);
    cameras[settings.name].swap(camera);
    changed.notify_all();
  }

  std::vector<std::string> cameras_of(const std::string& model) const {
    std::vector<std::string> names;
    for (const auto& camera : cameras)
      if (camera.second->settings().model == model) names.push_back(camera.first);
    return names;
  }

  bool all_ended() const {
    return !cameras.empty() && std::all_of(cameras.begin(), cameras.end(), [](const auto& camera) {
      const CameraState state = camera.second->status().state;
      return state == CameraState::ended || state == CameraState::failed;
    });
  }

  Callbacks callbacks;
  std::mutex mutex;
  std::condition_variable changed;
  std::exception_ptr fatal;
  std::map<std::string, std::unique_ptr<Worker>> workers;
  std::map<std::string, std::unique_ptr<Camera>> cameras;
};

Pipeline::Pipeline(Callbacks callbacks) : state_(std::make_unique<State>()) {
  state_->callbacks = std::move(callbacks);
}

Pipeline::~Pipeline() { drain(); }

void Pipeline::set_model(const std::string& name, std::shared_ptr<engine::Engine> detector, float score) {
  const auto found = state_->workers.find(name);
  if (found == state_->workers.end()) {
    auto worker = std::make_unique<Worker>(name, std::move(detector), score, state_->callbacks.on_result,
                                           [this](const std::exception_ptr& error) { state_->fail(error); });
    const std::lock_guard<std::mutex> lock(state_->mutex);
    state_->workers.emplace(name, std::move(worker));
    return;
  }
  Worker& worker = *found->second;
  std::vector<std::string> moved;
  if (gpu_of(*detector) != worker.gpu()) moved = state_->cameras_of(name);
  state_->close(moved);
  worker.swap(std::move(detector), score);
  for (const std::string& camera : moved)
    state_->open(state_->cameras.at(camera)->settings(), state_->cameras.at(camera)->scan(), worker);
}

void Pipeline::remove_model(const std::string& name) {
  const std::vector<std::string> users = state_->cameras_of(name);
  if (!users.empty()) throw Error("model " + name + " is still used by camera " + users.front());
  std::unique_lock<std::mutex> lock(state_->mutex);
  const auto removed = state_->workers.extract(name);
  lock.unlock();
}

void Pipeline::set_camera(const sources::CameraSettings& settings, const Scan& scan) {
  const auto worker = state_->workers.find(settings.model);
  if (worker == state_->workers.end())
    throw Error("camera " + settings.name + ": there is no model named " + settings.model);
  const auto found = state_->cameras.find(settings.name);
  if (found != state_->cameras.end()) {
    if (found->second->adjust(settings, scan)) return;
    state_->close({settings.name});
  }
  state_->open(settings, scan, *worker->second);
}

void Pipeline::remove_camera(const std::string& name) {
  if (state_->cameras.count(name) == 0) return;
  state_->close({name});
  const std::lock_guard<std::mutex> lock(state_->mutex);
  state_->cameras.erase(name);
  state_->changed.notify_all();
}

std::shared_ptr<Request> Pipeline::request(const std::string& model, Query query) const {
  hal::frames::check_frame(query.frame);
  for (const hal::Region& region : query.regions) hal::frames::check_slot({query.frame, region});
  const std::lock_guard<std::mutex> lock(state_->mutex);
  const auto worker = state_->workers.find(model);
  // During a reload, a model may have moved to the CPU while frames for the GPU are still on their way.
  if (worker != state_->workers.end() && (query.frame.memory == Memory::host || worker->second->gpu() >= 0))
    return worker->second->batcher().request(std::move(query));
  auto dropped = std::make_shared<Request>();
  dropped->settle(std::nullopt);
  return dropped;
}

bool Pipeline::wait(std::chrono::milliseconds timeout) const {
  std::unique_lock<std::mutex> lock(state_->mutex);
  const bool over =
      state_->changed.wait_for(lock, timeout, [&] { return state_->fatal || state_->all_ended(); });
  if (state_->fatal) std::rethrow_exception(state_->fatal);
  return over;
}

void Pipeline::drain() {
  std::vector<std::string> names;
  for (const auto& camera : state_->cameras) names.push_back(camera.first);
  state_->close(names);
}

std::chrono::milliseconds Pipeline::stalled_for() const {
  const std::vector<sources::StuckCall> stuck = sources::stuck_driver_calls();
  sources::Milliseconds longest = stuck.empty() ? sources::Milliseconds(0) : stuck.front().duration;
  const std::lock_guard<std::mutex> lock(state_->mutex);
  for (const auto& worker : state_->workers) longest = std::max(longest, worker.second->stalled_for());
  return std::chrono::duration_cast<std::chrono::milliseconds>(longest);
}

std::vector<CameraStatus> Pipeline::cameras() const {
  const std::lock_guard<std::mutex> lock(state_->mutex);
  std::vector<CameraStatus> all;
  for (const auto& camera : state_->cameras) all.push_back(camera.second->status());
  return all;
}

std::vector<ModelStatus> Pipeline::models() const {
  const std::lock_guard<std::mutex> lock(state_->mutex);
  std::vector<ModelStatus> all;
  for (const auto& worker : state_->workers) all.push_back(worker.second->status());
  return all;
}

}  // namespace saccade::batching
