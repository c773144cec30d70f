#include "pipelines/outputs/delivery.h"

#include <pthread.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <nlohmann/json.hpp>

#include "base/log.h"

namespace saccade::outputs {
namespace {

constexpr std::chrono::milliseconds kFirstPause{250}, kLongestPause{5000};
constexpr std::chrono::seconds kLongestRetryAfter{3600};
constexpr int kTriesOfARejected = 3;
constexpr std::chrono::milliseconds kBetweenTries{50};
constexpr int kWaitsForALaterOne = 40;
constexpr int kLaterOnesTried = 16;  ///< Between two pauses.
constexpr off_t kRejectedFileBytes = 1'000'000;

}  // namespace

Delivery::Delivery(const SinkContext& context, Outbox& outbox, Receiver& receiver)
    : name_(context.name),
      rejected_path_(fmt::format("{}/rejected-{}.jsonl", context.state_directory, context.name)),
      outbox_(outbox),
      receiver_(receiver),
      refusal_(context.alarms) {}

Delivery::~Delivery() {
  interrupts_.stopping = true;
  wake();
  if (thread_.joinable()) thread_.join();
}

void Delivery::start() {
  if (!thread_.joinable()) thread_ = std::thread([this] { run(); });
}

void Delivery::report(OutputStatus& status) const {
  const std::lock_guard lock(mutex_);
  status.up = up_;
  status.error = error_;
}

void Delivery::run() {
  pthread_setname_np(pthread_self(), "delivery");
  while (!interrupts_.stopping) {
    try {
      const std::unique_ptr<Connection> connection = receiver_.connect(interrupts_);
      while (!interrupts_.stopping) send_next(*connection);
      connection->close();
    } catch (const std::exception& error) {
      if (!interrupts_.stopping) set_state(false, error.what());
      one_at_a_time_ = true;
      pause(nullptr, next_pause());
    }
  }
}

void Delivery::send_next(Connection& connection) {
  const bool single = one_at_a_time_ || !accepted_ahead_.empty();
  const std::vector<Outbox::Entry> entries = outbox_.peek(0, single ? 1 : connection.window());
  if (entries.empty()) {
    // A receiver cannot be tried without a message, so an idle one counts as working.
    set_state(true, "");
    return connection.idle(std::chrono::seconds(1));
  }
  accepted_ahead_.erase(accepted_ahead_.begin(), accepted_ahead_.lower_bound(entries.front().id));
  if (accepted_ahead_.erase(entries.front().id) != 0) return acknowledge(entries.front().id);

  std::optional<std::pair<Outbox::Entry, Answer>> failed;
  connection.send(entries, [&](const Outbox::Entry& entry, const Answer& answer) {
    if (answer.verdict != Answer::Verdict::accepted) {
      if (!failed) failed.emplace(entry, answer);
    } else if (failed) {
      accepted_ahead_.insert(entry.id);
    } else {
      acknowledge(entry.id);
    }
  });
  one_at_a_time_ = failed.has_value();
  if (!failed) return;
  if (failed->second.verdict == Answer::Verdict::rejected)
    handle_rejection(connection, failed->first, failed->second);
  else
    hold_back(connection, failed->second);
}

void Delivery::handle_rejection(Connection& connection, const Outbox::Entry& entry, const Answer& answer) {
  if (accepted_ahead_.empty() && ++rejections_ < kTriesOfARejected) return pause(&connection, kBetweenTries);
  // In a steady stream the next is only moments away, and one bad message should not be an alarm of refusal.
  if (rejections_ == kTriesOfARejected)
    for (int wait = 0; wait < kWaitsForALaterOne && outbox_.depth() < 2; ++wait)
      pause(&connection, kBetweenTries);
  if (!accepted_ahead_.empty() || accepts_a_later_one(connection, entry.id))
    set_aside(entry, answer.reason);
  else
    hold_back(connection, answer);
}

/// Each call goes on from where the last one stopped, so no run of bad messages is too long.
bool Delivery::accepts_a_later_one(Connection& connection, std::int64_t id) {
  const std::vector<Outbox::Entry> later = outbox_.peek(std::max(id, tried_up_to_), kLaterOnesTried);
  if (later.empty()) tried_up_to_ = 0;
  for (const Outbox::Entry& entry : later) {
    Answer::Verdict verdict = Answer::Verdict::busy;
    connection.send({entry}, [&](const Outbox::Entry&, const Answer& answer) { verdict = answer.verdict; });
    if (verdict == Answer::Verdict::accepted) accepted_ahead_.insert(entry.id);
    if (verdict != Answer::Verdict::rejected) break;
    tried_up_to_ = entry.id;
  }
  return !accepted_ahead_.empty();
}

void Delivery::acknowledge(std::int64_t id) {
  outbox_.acknowledge(id);
  rejections_ = failures_ = 0;
  tried_up_to_ = 0;
  set_state(true, "");
}

void Delivery::set_aside(const Outbox::Entry& entry, const std::string& reason) {
  if (struct stat status{}; stat(rejected_path_.c_str(), &status) == 0 && status.st_size > kRejectedFileBytes)
    std::rename(rejected_path_.c_str(), (rejected_path_ + ".1").c_str());
  const bool kept =
      static_cast<bool>(std::ofstream(rejected_path_, std::ios::app) << entry.record.json << std::endl);
  const auto message = nlohmann::ordered_json::parse(entry.record.json, nullptr, false);
  log::error("output {}: {} to message {} of {}, and takes later ones, so it is dropped{}", name_, reason,
             message.contains("seq") ? message["seq"].dump() : "?", entry.record.camera,
             kept ? "; there is a copy in " + rejected_path_ : "");
  outbox_.reject(entry.id);
  rejections_ = 0;
}

void Delivery::hold_back(Connection& connection, const Answer& answer) {
  if (answer.verdict != Answer::Verdict::busy)
    refusal_.raise(health::Alarm::delivery_refused, fmt::format("output {}: {}", name_, answer.reason));
  set_state(false, answer.reason);
  pause(&connection,
        std::max<std::chrono::milliseconds>(next_pause(), std::min(answer.retry_after, kLongestRetryAfter)));
}

/// The jitter spreads out a fleet that lost its receiver all at once.
std::chrono::milliseconds Delivery::next_pause() {
  const std::chrono::milliseconds longest = std::min(kFirstPause * (1 << failures_), kLongestPause);
  if (longest < kLongestPause) ++failures_;
  return longest / 2 + std::chrono::milliseconds(random_() % (longest.count() / 2));
}

void Delivery::pause(Connection* connection, std::chrono::milliseconds duration) {
  const auto end = std::chrono::steady_clock::now() + duration;
  while (!interrupts_.stopping) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(end - std::chrono::steady_clock::now());
    if (left.count() <= 0) return;
    if (connection != nullptr)
      connection->idle(std::min<std::chrono::milliseconds>(left, std::chrono::seconds(1)));
    else
      interrupts_.wakeup.wait(left);
  }
}

void Delivery::set_state(bool up, const std::string& error) {
  {
    const std::lock_guard lock(mutex_);
    if (up == up_ && error == error_) return;
    up_ = up;
    error_ = error;
  }
  if (up) {
    refusal_.clear();
    log::info("output {}: delivering", name_);
  } else {
    log::warn("output {}: {}; messages wait in the outbox", name_, error);
  }
}

}  // namespace saccade::outputs
