// Numbers results and events, writes them as JSON, and hands them to every output.
#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "pipelines/config/config.h"
#include "pipelines/core/result.h"
#include "pipelines/outputs/alarms.h"
#include "pipelines/outputs/outbox.h"
#include "pipelines/outputs/output.h"
#include "pipelines/outputs/sequence.h"
#include "pipelines/stages/rules/event.h"

namespace saccade::outputs {

/// The `publish` methods, `finish` and `status` may be called from any thread, and the rest from one.
class Publisher {
 public:
  using Outputs = std::vector<std::shared_ptr<Output>>;

  Publisher(const std::string& state_directory, Alarms& alarms);

  /// The outputs for `config`: the present ones where they are unchanged. Nothing changes until `adopt`.
  Outputs prepare(const config::Config& config);
  /// Switches over without losing a message. An output that keeps its name keeps its outbox.
  void adopt(const config::Config& config, Outputs outputs);

  /// It waits for a slow output only where every camera is a file.
  void publish(FrameResult result, std::vector<std::int64_t> track_ids,
               const std::vector<rules::Event>& events);
  /// Events that no frame showed. Outputs of frames get them with the camera's next.
  void publish(const std::vector<rules::Event>& events);

  /// The events that close a camera's tracks belong on its last line, so a file's lines are each held until
  /// the next comes. This does the same for a live camera that is about to be closed.
  void expect_end(const std::string& camera);
  bool holds_last_line(const std::string& camera) const;
  /// The camera has ended, with these events.
  void finish(const std::string& camera, const std::vector<rules::Event>& events);

  void tick() { sequence_.reserve(); }
  std::vector<OutputStatus> status() const;

  /// Waits for delivery while there is progress, and then closes the outputs. A request to stop shortens the
  /// wait. Returns false if lines could not be written.
  bool close();

 private:
  struct Camera {
    FrameResult last;  ///< Without its pixels.
    std::vector<std::int64_t> track_ids;
    std::string events;  ///< JSON objects that are due on the next line.
    bool held = false;   ///< `last` has yet to be sent.
    bool ending = false;
  };

  Outputs outputs() const;
  std::shared_ptr<Output> make_output(const OutputSettings& settings, const config::Config& config);
  /// These two need the lock.
  void send_events(const std::vector<rules::Event>& events);
  void send_line(Camera& camera);

  Alarms& alarms_;
  Sequence sequence_;
  std::map<std::string, std::weak_ptr<Outbox>> outboxes_;
  mutable std::mutex mutex_;
  Outputs outputs_;
  std::string device_;
  bool only_files_ = false;
  std::map<std::string, Camera> cameras_;
};

}  // namespace saccade::outputs
