// What a type of output provides: a reader of its keys, and the sink that those describe. registry.cpp lists
// the types.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "pipelines/config/reader/setting.h"
#include "pipelines/health/ledger.h"
#include "pipelines/outputs/message.h"
#include "pipelines/stages/rules/selection.h"
#include "pipelines/stages/view.h"

namespace saccade::outputs {

struct OutputStatus {
  std::string name, type;
  bool up = true;
  std::string error;         ///< Why it is not up. It holds no secret.
  std::int64_t sent = 0;     ///< Written, or acknowledged by the receiver.
  std::int64_t dropped = 0;  ///< For any reason.
  std::int64_t queued = 0;   ///< In memory, ahead of the sink.
  std::int64_t outbox = 0;   ///< Awaiting delivery.
};

/// Making one does not touch its destination, since the sink that it replaces may still be using that.
class Sink {
 public:
  virtual ~Sink() = default;

  /// On the output's thread, at least every second. Removes from the front of `batch` what it has dealt with,
  /// and enters in the account what becomes of each. The rest is offered again: at once if some were taken,
  /// and otherwise after a pause. It does not throw, and uses a disk only within a health::DiskCall.
  virtual void write(Messages& batch) = 0;
  /// On that thread too, after the last `write`.
  virtual void close() {}

  /// The least time from one batch to the next, for a sink whose writes cost as much however little they
  /// hold.
  virtual std::chrono::milliseconds batch_interval() const { return {}; }

  // These come from other threads.

  /// With `patient`, every camera is a file, so `write` should wait sooner than drop anything.
  virtual void set_patient(bool /*patient*/) {}
  /// From now on `write` waits for nobody.
  virtual void hurry() {}
  /// How things stand, about once a second.
  virtual void observe(const std::vector<stages::CameraView>& /*cameras*/) {}
  /// Sets `up`, `error` and `outbox`.
  virtual void report(OutputStatus& status) const = 0;
};

class Outbox;

/// Keeps a record of every event, whatever the outputs are. For any thread.
class Witness {
 public:
  virtual ~Witness() = default;
  /// It does not wait.
  virtual void add(const NumberedEvent& event) = 0;
  /// Waits a moment for those so far to be safe from a kill.
  virtual void flush() = 0;
};

struct SinkContext {
  std::string name;  ///< The output's.
  std::string device;
  std::string state_directory;
  health::Alarms& alarms;
  Witness& witness;
  std::shared_ptr<health::Account> account;  ///< Each message has been accepted into it.
  /// Opens the outbox of this name, or shares that of the output that is being replaced. Throws Error.
  std::function<std::shared_ptr<Outbox>()> outbox;
};

enum class Send { events, frames, both };

struct OutputSettings {
  std::string type;
  std::string name;  ///< In logs and metrics, and of its files. It holds no secret.
  /// Differs if any of its keys does, so a reload cannot overlook one.
  std::string signature;
  rules::Selection only;

  // The type's reader sets these.

  Send send = Send::events;  ///< The default, which the key `send` overrides.
  bool only_events = false;  ///< Then `send` can say nothing else.
  Frames frames = Frames::plain;
  /// The file that it writes to, if any, where empty means standard output. No two outputs may share one.
  std::optional<std::string> path;
  std::function<std::unique_ptr<Sink>(const SinkContext&)> open;
};

/// Reads a type's own keys.
using ReadOutput = void(config::SettingMap& keys, OutputSettings& output);

}  // namespace saccade::outputs
