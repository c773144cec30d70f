// Messages that await delivery, in order, in a SQLite file that survives a crash or a power cut.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <deque>
#include <limits>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "pipelines/health/ledger.h"
#include "pipelines/outputs/message.h"
#include "pipelines/sqlite/database.h"

namespace saccade::outputs {

/// While the file cannot be written, new messages wait in memory and are still delivered. Any thread may
/// call it.
class Outbox {
 public:
  static constexpr std::int64_t kNoLimit = std::numeric_limits<std::int64_t>::max();

  struct Record {
    MessageKind kind = MessageKind::event;
    std::string camera;
    std::string json;

    std::size_t footprint() const { return sizeof(Record) + camera.size() + json.size(); }
  };

  struct Entry {
    std::int64_t id;  ///< Rises by one.
    Record record;
  };

  /// A damaged file is set aside. Throws Error for one that a later saccade wrote, or that cannot be opened.
  /// What the file holds is accepted into `account`, and handed over again at the end.
  Outbox(std::string path, health::Alarms& alarms, std::shared_ptr<health::Account> account);
  Outbox(const Outbox&) = delete;
  Outbox& operator=(const Outbox&) = delete;
  ~Outbox();

  /// Commits `records`, and the acknowledgements so far. Beyond `limit` bytes, the oldest are dropped.
  void commit(const std::vector<Record>& records, std::int64_t limit);
  /// It takes no more than `bytes`, and is not short of memory for want of a disk.
  bool has_room(std::int64_t bytes);

  /// The oldest undelivered ones whose ids are above `after`. Throws Error where the file cannot be read.
  std::vector<Entry> peek(std::int64_t after, int count);

  /// All up to `id` have been delivered; or else rejected for good.
  void acknowledge(std::int64_t id);
  void reject(std::int64_t id);

  std::int64_t depth() const { return depth_; }
  std::int64_t delivered() const { return delivered_; }

 private:
  class Database;
  using Failure = sqlite::Failure;

  void open();
  void save(std::int64_t limit);
  void trim_file();
  void replace_file();
  void recover(const Failure& failure);
  void discard_up_to(std::int64_t id);
  std::int64_t first_unsaved() const { return last_ + 1 - static_cast<std::int64_t>(unsaved_.size()); }

  const std::string path_;
  health::Alarms& alarms_;
  health::Fault fault_;
  const std::shared_ptr<health::Account> account_;
  std::mutex mutex_;
  std::unique_ptr<Database> database_;
  std::int64_t last_ = 0;       ///< The newest id.
  std::int64_t done_ = 0;       ///< Every id up to this is delivered or dropped,
  std::int64_t deleted_ = 0;    ///< and up to this it has left the file.
  std::int64_t saved_ = 0;      ///< The newest id that has been in the file.
  std::int64_t bytes_ = 0;      ///< That the file uses.
  std::deque<Record> unsaved_;  ///< The newest.
  std::size_t unsaved_bytes_ = 0;
  std::chrono::steady_clock::time_point retry_at_;
  bool overflowing_ = false;
  std::atomic<std::int64_t> depth_{0}, delivered_{0};
};

}  // namespace saccade::outputs
