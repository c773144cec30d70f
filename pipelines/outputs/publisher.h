// Numbers results and events, and hands them to every output.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "pipelines/outputs/output.h"
#include "pipelines/outputs/sequence.h"

namespace saccade::outputs {

/// The `publish` methods, `finish` and `status` may be called from any thread, and the rest from one.
class Publisher {
 public:
  /// A configuration's outputs, ready to be adopted.
  struct Prepared {
    std::string device;
    std::vector<std::shared_ptr<Output>> outputs;
  };

  Publisher(std::string state_directory, health::Ledger& ledger, Witness& witness);

  /// The present outputs serve where they are unchanged. Nothing changes until `adopt`. Throws Error.
  Prepared prepare(const std::string& device, const std::vector<OutputSettings>& outputs);
  /// Switches over without losing a message. An output that keeps its name keeps its outbox and its account.
  /// With `only_files`, cameras wait for a slow output.
  void adopt(const Prepared& next, bool only_files);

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

  /// About once a second.
  void tick(const std::vector<stages::CameraView>& cameras);
  std::vector<OutputStatus> status() const;

  /// Every second or so, from any one thread. It may use the disk.
  void reserve_numbers() { sequence_.reserve(); }

  /// Waits while there is progress. A request to stop shortens the wait.
  void await_delivery() const;
  /// False where an output's disk has hung, so that the destructor will not return.
  bool close();

 private:
  using Outputs = std::vector<std::shared_ptr<Output>>;

  struct Camera {
    FrameResult last;  ///< Without its pixels.
    std::vector<std::int64_t> track_ids;
    std::vector<NumberedEvent> events;  ///< Due on the next line.
    bool held = false;                  ///< `last` has yet to be sent.
    bool ending = false;
  };

  Outputs outputs() const;
  std::shared_ptr<Output> make_output(const std::string& device, const OutputSettings& settings);
  void check_file_is_free(const OutputSettings& settings) const;
  void stop(const std::shared_ptr<Output>& output, Output* successor);
  // These three need the lock.
  void send(Message message);
  void send_events(const std::vector<rules::Event>& events);
  void send_line(Camera& camera);

  const std::string state_directory_;
  health::Ledger& ledger_;
  Witness& witness_;
  Outputs stuck_;  ///< Stopped, with threads that have yet to end. They are the last to be waited for.
  Sequence sequence_;
  std::map<std::string, std::weak_ptr<Outbox>> outboxes_;
  mutable std::mutex mutex_;
  Outputs outputs_;
  std::string device_;
  bool only_files_ = false;
  std::map<std::string, Camera> cameras_;
};

}  // namespace saccade::outputs
