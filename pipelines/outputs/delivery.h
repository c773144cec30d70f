// Takes messages from an outbox to a receiver, and decides what each answer means for them.
#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <random>
#include <set>
#include <string>
#include <thread>

#include "pipelines/outputs/connection.h"

namespace saccade::outputs {

/// A message leaves the outbox when it is accepted. One that is rejected is set aside only once the receiver
/// has accepted a later one: until then the fault may be the receiver's, and it would reject them all.
class Delivery {
 public:
  Delivery(const SinkContext& context, Outbox& outbox, Receiver& receiver);
  Delivery(const Delivery&) = delete;
  Delivery& operator=(const Delivery&) = delete;
  ~Delivery();

  /// Starts its thread, unless it has.
  void start();
  void wake() const { interrupts_.wakeup.notify(); }
  void report(OutputStatus& status) const;

 private:
  void run();
  void send_next(Connection& connection);
  void handle_rejection(Connection& connection, const Outbox::Entry& entry, const Answer& answer);
  bool accepts_a_later_one(Connection& connection, std::int64_t id);
  void acknowledge(std::int64_t id);
  void set_aside(const Outbox::Entry& entry, const std::string& reason);
  void hold_back(Connection& connection, const Answer& answer);
  std::chrono::milliseconds next_pause();
  /// `connection` may be null.
  void pause(Connection* connection, std::chrono::milliseconds duration);
  void set_state(bool up, const std::string& error);

  const std::string name_, rejected_path_;
  Outbox& outbox_;
  Receiver& receiver_;
  Interrupts interrupts_;
  health::Fault refusal_;

  // The thread's own.
  std::set<std::int64_t> accepted_ahead_;  ///< Of a message that is still waiting.
  bool one_at_a_time_ = false;             ///< The last one failed.
  int rejections_ = 0;                     ///< Of the first in the outbox.
  std::int64_t tried_up_to_ = 0;           ///< In the search for a later one that is accepted.
  int failures_ = 0;                       ///< In a row.
  std::minstd_rand random_{std::random_device{}()};

  mutable std::mutex mutex_;
  bool up_ = false;
  std::string error_ = "not yet connected";
  std::thread thread_;
};

}  // namespace saccade::outputs
