#include "pipelines/outputs/outbox.h"

#include <algorithm>

#include "base/log.h"
#include "saccade/error.h"

namespace saccade::outputs {
namespace {

constexpr int kSchemaVersion = 1;
constexpr std::int64_t kLargestId = std::int64_t{1} << 62;
constexpr const char* kMisnumbered = "its messages are misnumbered";
constexpr std::chrono::seconds kRetryTime{1};
/// A transaction needs as much log as it frees, so many rows are deleted a few at a time.
constexpr std::int64_t kRowsDeletedAtOnce = 1024;

}  // namespace

/// The SQL. Everything throws Failure.
class Outbox::Database : public sqlite::Database {
 public:
  /// Sharing the file with readers takes room for an index; `exclusive` does without, for a full disk.
  Database(const std::string& path, bool exclusive) : sqlite::Database(path, Mode::write) {
    if (exclusive) run("PRAGMA locking_mode = EXCLUSIVE");
    const std::int64_t version = number("PRAGMA user_version");
    if (version > kSchemaVersion)
      throw Error(fmt::format("{}: a later saccade wrote this outbox (version {}; this one reads {})", path,
                              version, kSchemaVersion));
    if (version == 0) {
      run("PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL");
      run(
          fmt::format("BEGIN; CREATE TABLE messages (id INTEGER PRIMARY KEY, kind INTEGER NOT NULL,"
                      " camera TEXT NOT NULL, json TEXT NOT NULL); PRAGMA user_version = {}; COMMIT",
                      kSchemaVersion));
    }
    run("PRAGMA synchronous = FULL; PRAGMA cache_size = 64;"
        "PRAGMA wal_autocheckpoint = 64; PRAGMA journal_size_limit = 300000");
  }

  void insert(std::int64_t id, const std::deque<Record>& records) {
    sqlite::Statement statement = prepare("INSERT INTO messages VALUES (?, ?, ?, ?)");
    for (const Record& record : records)
      statement.with(id++, static_cast<int>(record.kind), record.camera, record.json).step();
  }

  void delete_up_to(std::int64_t id) { prepare("DELETE FROM messages WHERE id <= ?").with(id).step(); }

  std::vector<Entry> select(std::int64_t after, int count) {
    sqlite::Statement rows = prepare("SELECT * FROM messages WHERE id > ? ORDER BY id LIMIT ?");
    std::vector<Entry> entries;
    for (rows.with(after, count); rows.step();) {
      const auto kind = rows.number(1) == 0 ? MessageKind::event : MessageKind::frame;
      entries.push_back({rows.number(0), {kind, std::string(rows.text(2)), std::string(rows.text(3))}});
    }
    return entries;
  }
};

Outbox::Outbox(std::string path, health::Alarms& alarms, std::shared_ptr<health::Account> account)
    : path_(std::move(path)), alarms_(alarms), fault_(alarms), account_(std::move(account)) {
  try {
    open();
    last_ = database_->number("SELECT max(id) FROM messages");
    const std::int64_t before =
        std::max<std::int64_t>(database_->number("SELECT min(id) FROM messages"), 1) - 1;
    if (last_ < before || last_ > kLargestId) throw Failure(kMisnumbered);
    bytes_ = database_->bytes_in_use();
    done_ = deleted_ = before;
    saved_ = last_;
    depth_ = last_ - done_;
    account_->accept(depth_);
  } catch (const Failure& failure) {
    // Only a new file needs room to be opened, so in both of these cases there is nothing to read later.
    if (!failure.damaged() && !failure.no_room())
      throw Error(fmt::format("{}: cannot be opened: {}", path_, failure.what()));
    last_ = 0;
    recover(failure);
  }
}

Outbox::~Outbox() {
  retry_at_ = {};
  commit({}, kNoLimit);
  const auto lost = static_cast<std::int64_t>(unsaved_.size()), kept = depth_ - lost;
  if (lost > 0) log::error("{}: {} undelivered messages could not be saved", path_, lost);
  if (kept > 0) log::warn("{}: {} messages stay in the outbox for the next run", path_, kept);
  account_->drop(health::Loss::write_failed, lost);
  account_->hand_over(kept);
}

void Outbox::open() {
  try {
    database_ = std::make_unique<Database>(path_, false);
  } catch (const Failure& failure) {
    if (!failure.no_room()) throw;
    database_ = std::make_unique<Database>(path_, true);
  }
}

void Outbox::commit(const std::vector<Record>& records, std::int64_t limit) {
  const health::DiskCall call(alarms_, path_);
  const std::lock_guard<std::mutex> lock(mutex_);
  const bool behind = !unsaved_.empty();
  for (const Record& record : records) {
    if (behind && unsaved_bytes_ > kQueueBytes) {
      account_->drop(health::Loss::write_failed);
    } else {
      unsaved_.push_back(record);
      unsaved_bytes_ += record.footprint();
      ++last_;
    }
  }
  if ((!unsaved_.empty() || deleted_ < done_) && std::chrono::steady_clock::now() >= retry_at_) {
    try {
      save(limit);
      fault_.clear();
    } catch (const Failure& failure) {
      recover(failure);
    }
  }
  depth_ = last_ - done_;
}

bool Outbox::has_room(std::int64_t bytes) {
  const health::DiskCall call(alarms_, path_);  // Whoever has the lock may be reading the file.
  const std::lock_guard<std::mutex> lock(mutex_);
  return bytes_ <= bytes && unsaved_bytes_ < kQueueBytes / 2;
}

void Outbox::trim_file() {
  while (std::min(done_, saved_) - deleted_ > kRowsDeletedAtOnce) {
    const std::int64_t end = database_->number(fmt::format(
        "SELECT id FROM messages WHERE id <= {} ORDER BY id LIMIT 1 OFFSET {}", done_, kRowsDeletedAtOnce));
    if (end <= deleted_) return;
    database_->delete_up_to(end);
    deleted_ = end;
  }
}

/// On a full disk there may be no room to delete a single row. A file that holds nothing more can go whole.
void Outbox::replace_file() {
  database_.reset();
  sqlite::remove(path_);
  deleted_ = saved_;
  bytes_ = 0;
  retry_at_ = {};
}

void Outbox::save(std::int64_t limit) {
  if (!database_) open();
  trim_file();
  std::int64_t done = done_;
  database_->run("BEGIN IMMEDIATE");
  database_->delete_up_to(done);
  database_->insert(first_unsaved(), unsaved_);
  while (done < last_ && database_->bytes_in_use() > limit)
    database_->delete_up_to(done += (last_ - done) / 32 + 1);
  bytes_ = database_->bytes_in_use();
  database_->run("COMMIT");
  saved_ = last_;

  if (done > done_ && !overflowing_)
    log::warn("{}: the outbox is full, so the oldest messages are dropped", path_);
  overflowing_ = done > done_ || (overflowing_ && done < last_);
  account_->drop(health::Loss::outbox_full, done - done_);
  done_ = deleted_ = done;
  unsaved_.clear();
  unsaved_bytes_ = 0;
}

void Outbox::recover(const Failure& failure) {
  if (database_) database_->roll_back();
  if (!failure.damaged()) {
    fault_.raise_for_write(path_, failure.system, failure.what());
    retry_at_ = std::chrono::steady_clock::now() + kRetryTime;
    if (failure.no_room() && deleted_ < saved_ && done_ >= saved_) replace_file();
    return;
  }
  database_.reset();
  sqlite::set_aside(path_);
  log::error("{0}: {1}; it is now {0}.damaged, and a new outbox is started", path_, failure.what());
  account_->drop(health::Loss::damaged, first_unsaved() - 1 - done_);
  bytes_ = 0;
  discard_up_to(first_unsaved() - 1);
}

std::vector<Outbox::Entry> Outbox::peek(std::int64_t after, int count) {
  const std::lock_guard<std::mutex> lock(mutex_);
  std::vector<Entry> entries;
  after = std::max(after, done_);
  try {
    if (count > 0 && after + 1 < first_unsaved()) entries = database_->select(after, count);
    for (const Entry& entry : entries)
      if (entry.id <= after || entry.id > last_) throw Failure(kMisnumbered);
  } catch (const Failure& failure) {
    if (!failure.damaged()) throw;
    entries.clear();
    recover(failure);
  }
  for (std::int64_t id = std::max(after + 1, first_unsaved()); id <= last_; ++id) {
    if (static_cast<int>(entries.size()) >= count) break;
    entries.push_back({id, unsaved_[static_cast<std::size_t>(id - first_unsaved())]});
  }
  return entries;
}

void Outbox::acknowledge(std::int64_t id) {
  const std::lock_guard<std::mutex> lock(mutex_);
  if (id <= done_) return;  // it was dropped while on its way
  delivered_ += id - done_;
  account_->deliver(id - done_);
  discard_up_to(id);
}

void Outbox::reject(std::int64_t id) {
  const std::lock_guard<std::mutex> lock(mutex_);
  if (id <= done_) return;
  account_->drop(health::Loss::rejected, id - done_);
  discard_up_to(id);
}

void Outbox::discard_up_to(std::int64_t id) {
  done_ = id;
  while (!unsaved_.empty() && first_unsaved() <= id) {
    unsaved_bytes_ -= unsaved_.front().footprint();
    unsaved_.pop_front();
  }
  depth_ = last_ - done_;
}

}  // namespace saccade::outputs
