// Many cameras into batched detectors. Each camera has a thread, and so has each model.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "pipelines/batching/request.h"
#include "pipelines/batching/scan.h"
#include "pipelines/core/packet.h"
#include "pipelines/core/result.h"
#include "pipelines/core/status.h"
#include "pipelines/sources/common/settings.h"

namespace saccade::batching {

/// Change it from one thread. The const methods may be called from any, at any time, callbacks included.
class Pipeline {
 public:
  struct Callbacks {
    /// On the model's thread, in order for each camera; two models' calls may overlap. A slow one slows the
    /// model: files wait and live cameras drop. An exception is fatal, and `wait` rethrows it. All of this
    /// holds for its sequel too, which runs before the camera's next result.
    std::function<Sequel(FrameResult&&)> on_result;
    /// On a decoder's thread, ahead of the result for the same picture, for cameras with `packets`. A raw
    /// camera has none. It must be quick and must not throw.
    std::function<void(const std::string& camera, const Packet&)> on_packet;
    /// After the last result of a file that has ended or failed, on the camera's thread.
    std::function<void(const std::string& camera)> on_end;
  };

  explicit Pipeline(Callbacks callbacks);
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;
  /// Drains.
  ~Pipeline();

  /// Adds a model, or swaps it between two batches with no frame lost. Only the pipeline may run `detector`
  /// from now on. If it is on another device than the old one, its cameras are opened again. `score` is
  /// passed on in each `Answer`.
  void set_model(const std::string& name, std::shared_ptr<engine::Engine> detector, float score = 0);
  /// No camera may be using it.
  void remove_model(const std::string& name);

  /// Adds a camera, or changes the one of that name; it does not wait for a connection. Equal settings do
  /// nothing, and `fps`, `priority` and `scan` change in place. Anything else is a removal and then a new
  /// camera, whose counters, `index` and `pts_ms` start again. Call `check_source` first to refuse bad
  /// settings.
  void set_camera(const sources::CameraSettings& settings, const Scan& scan = {});
  /// Delivers what it has queued. No callback names the camera after this returns.
  void remove_camera(const std::string& name);

  /// Queues a picture, or regions of one, for a model, behind its live cameras. It never blocks. The request
  /// is dropped if there is no such model, or too many wait. Throws InputError for a bad frame or region.
  std::shared_ptr<Request> request(const std::string& model, Query query) const;

  /// Waits at most `timeout`, and returns whether there are cameras and all are files that have ended or
  /// failed. Rethrows a fatal error: a detector's, such as DeviceError, or one from `on_result`.
  bool wait(std::chrono::milliseconds timeout) const;

  /// Closes every camera, all at once, and waits for the batches in flight. Frames still queued are detected
  /// for one second, and dropped after that. The counters remain.
  void drain();

  /// For a watchdog: the longest that any model has now been inside one call of its detector or of
  /// `on_result`. It is zero while they have nothing to do. A camera that is stuck in its driver counts too.
  std::chrono::milliseconds stalled_for() const;

  /// In order of name.
  std::vector<CameraStatus> cameras() const;
  std::vector<ModelStatus> models() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace saccade::batching
