// What has happened: events and hourly counts, in the state directory.
#pragma once

#include <atomic>
#include <chrono>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "base/steady_condition.h"
#include "pipelines/health/ledger.h"
#include "pipelines/history/reader.h"
#include "pipelines/history/store.h"
#include "pipelines/outputs/sink.h"

namespace saccade::history {

/// One for the life of the service. A thread of its own writes, so that neither a camera nor a reload waits
/// for the disk. `configure`, `tick` and `close` are for the main thread, and the rest for any.
class History final : public outputs::Witness {
 public:
  /// It cannot be read just now. The message is for the client.
  struct Unavailable : Error {
    using Error::Error;
  };

  /// It keeps its counts in step with `counts`.
  History(const std::string& state_directory, rules::Counts& counts, health::Ledger& ledger);
  History(const History&) = delete;
  History& operator=(const History&) = delete;
  ~History() override { close(); }

  /// Empty turns it off. The first call comes before anything is counted, and waits for the file to be
  /// opened.
  void configure(const std::optional<Settings>& settings);
  /// Never waits. While the file cannot be written, events are held, up to a bound.
  void add(const outputs::NumberedEvent& event) override;
  void flush() override;
  /// About once a second.
  void tick();
  /// Writes what is held.
  void close();

  bool is_on() const;
  /// It changes whenever a query might find more.
  std::int64_t revision() const { return revision_; }
  /// A few run at once, and the rest wait. Throws Unavailable.
  void read(const std::function<void(Reader&)>& query) const;

 private:
  using Clock = std::chrono::steady_clock;

  void run();
  /// Returns whether there is more to do at once.
  bool work(const std::optional<Settings>& settings, bool last);
  void open();
  void settle_counts();
  void recover(const sqlite::Failure& failure);

  const std::string directory_, path_;
  rules::Counts& counts_;
  health::Ledger& ledger_;
  health::Fault fault_, hang_;
  std::atomic<std::int64_t> revision_{0};
  std::atomic<bool> is_open_{false};

  // The thread's own.
  std::unique_ptr<Store> store_;
  std::deque<outputs::NumberedEvent> batch_;
  Settings applied_;
  Clock::time_point next_expiry_;
  bool replaced_ = false;  ///< A damaged file has just been set aside.

  mutable std::mutex mutex_;  ///< For the rest.
  mutable SteadyCondition changed_;
  std::optional<Settings> settings_;
  std::shared_ptr<health::Account> account_;
  std::deque<outputs::NumberedEvent> queue_;
  std::optional<Clock::time_point> busy_since_;
  /// How many events have been queued; offered to the file; and asked for by `flush`.
  std::int64_t queued_ = 0, offered_ = 0, awaited_ = 0;
  bool started_ = false, stopping_ = false, failing_ = false;
  mutable int readers_ = 0;
  mutable std::string damage_;  ///< That a reader has met in the present file.
  std::int64_t files_ = 0;      ///< How many times it has been opened.
  std::thread thread_;
};

}  // namespace saccade::history
