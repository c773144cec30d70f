// Messages that await delivery, in order, in a SQLite file that survives a crash or a power cut.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "pipelines/outputs/alarms.h"
#include "pipelines/outputs/message.h"

namespace saccade::outputs {

/// While the file cannot be written, new messages wait in memory and are still delivered. Any thread may
/// call it.
class Outbox {
 public:
  struct Entry {
    std::int64_t id;  ///< Rises by one.
    Message message;
  };

  /// A damaged file is set aside. Throws Error for one that a later saccade wrote, or that cannot be opened.
  Outbox(std::string path, Alarms& alarms);
  Outbox(const Outbox&) = delete;
  Outbox& operator=(const Outbox&) = delete;
  ~Outbox();

  /// Commits `messages`, and the acknowledgements so far. Beyond `limit` bytes, the oldest are dropped.
  void commit(const Messages& messages, std::int64_t limit);

  /// The oldest undelivered ones whose ids are above `after`. Throws Error where the file cannot be read.
  std::vector<Entry> peek(std::int64_t after, int count);

  /// All up to `id` have been delivered, or else refused for good.
  void acknowledge(std::int64_t id, bool delivered = true);

  std::int64_t depth() const { return depth_; }
  std::int64_t delivered() const { return delivered_; }
  std::int64_t dropped() const { return dropped_; }

 private:
  class Database;
  struct Failure;

  void open();
  void save(std::int64_t limit);
  void recover(const Failure& failure);
  void discard_up_to(std::int64_t id);
  std::int64_t first_unsaved() const { return last_ + 1 - static_cast<std::int64_t>(unsaved_.size()); }

  const std::string path_;
  Alarms& alarms_;
  std::mutex mutex_;
  std::unique_ptr<Database> database_;
  std::int64_t last_ = 0;     ///< The newest id.
  std::int64_t done_ = 0;     ///< Every id up to this is delivered or dropped,
  std::int64_t deleted_ = 0;  ///< and up to this it has left the file.
  Messages unsaved_;          ///< The newest.
  std::size_t unsaved_bytes_ = 0;
  std::chrono::steady_clock::time_point retry_at_;
  bool overflowing_ = false;
  std::atomic<std::int64_t> depth_{0}, delivered_{0}, dropped_{0};
};

}  // namespace saccade::outputs
