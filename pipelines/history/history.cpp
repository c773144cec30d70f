#include "pipelines/history/history.h"

#include <pthread.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <iterator>
#include <utility>

#include "base/log.h"
#include "pipelines/health/disk.h"

namespace saccade::history {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;

/// Between two commits. It is about the most that a kill can lose.
constexpr milliseconds kRest{250};
constexpr seconds kIdle{1}, kExpiryInterval{60}, kPatience{10};
/// About 7 MB, in the queue and again in the batch that is being written.
constexpr std::size_t kMaxHeld = 16384;
constexpr int kMaxReaders = 4;

/// 0 where there is no such file.
Time time_written(const std::string& path) {
  struct stat file {};
  return stat(path.c_str(), &file) == 0 ? Time{file.st_mtim.tv_sec} * 1000 : 0;
}

}  // namespace

History::History(const std::string& state_directory, rules::Counts& counts, health::Ledger& ledger)
    : directory_(state_directory),
      path_(state_directory + "/history.sqlite"),
      counts_(counts),
      ledger_(ledger),
      fault_(ledger.alarms()),
      hang_(ledger.alarms()) {}

void History::configure(const std::optional<Settings>& settings) {
  std::unique_lock lock(mutex_);
  if (settings && !account_) account_ = ledger_.open("history");
  settings_ = settings;
  if (thread_.joinable()) return;
  thread_ = std::thread([this] { run(); });
  changed_.wait_for(lock, kPatience, [&] { return started_; });
}

void History::add(const outputs::NumberedEvent& event) {
  const std::lock_guard lock(mutex_);
  if (!settings_) return;
  account_->accept();
  if (queue_.size() >= kMaxHeld) return account_->drop(health::Loss::queue_full);
  queue_.push_back(event);
  ++queued_;
  if (queue_.size() == 1 || queue_.size() == kMaxHeld / 2) changed_.notify_all();
}

void History::flush() {
  std::unique_lock lock(mutex_);
  const bool is_slow = busy_since_ && Clock::now() - *busy_since_ > kRest;
  if (offered_ == queued_ || failing_ || is_slow) return;
  const std::int64_t wanted = awaited_ = queued_;
  changed_.notify_all();
  changed_.wait_for(lock, kRest, [&] { return offered_ >= wanted; });
}

void History::tick() {
  const std::lock_guard lock(mutex_);
  if (busy_since_ && Clock::now() - *busy_since_ > kPatience)
    hang_.raise(health::Alarm::write_failed, path_ + ": the disk does not answer");
  else
    hang_.clear();
}

void History::close() {
  std::unique_lock lock(mutex_);
  stopping_ = true;
  changed_.notify_all();
  lock.unlock();
  if (thread_.joinable()) thread_.join();
}

bool History::is_on() const {
  const std::lock_guard lock(mutex_);
  return settings_.has_value();
}

void History::read(const std::function<void(Reader&)>& query) const {
  std::unique_lock lock(mutex_);
  if (!changed_.wait_for(lock, kPatience, [&] { return readers_ < kMaxReaders; }))
    throw Unavailable("too many queries are running");
  if (!is_open_) throw Unavailable("the history is not open; the alarms say why");
  ++readers_;
  const std::int64_t file = files_;
  lock.unlock();
  const auto leave = [](const History* self) {
    const std::lock_guard leaving(self->mutex_);
    --self->readers_;
    self->changed_.notify_all();
  };
  const std::unique_ptr<const History, decltype(leave)> place(this, leave);
  try {
    Reader reader(path_);
    query(reader);
  } catch (const sqlite::Failure& failure) {
    const std::lock_guard reporting(mutex_);
    if (failure.damaged() && file == files_) damage_ = failure.what();
    throw Unavailable(std::string("the history cannot be read: ") + failure.what());
  }
}

void History::run() {
  pthread_setname_np(pthread_self(), "history");
  std::unique_lock lock(mutex_);
  for (bool last = false; !last;) {
    last = stopping_;
    const std::optional<Settings> settings = settings_;
    if (batch_.size() + queue_.size() <= kMaxHeld || last) {
      std::move(queue_.begin(), queue_.end(), std::back_inserter(batch_));
      queue_.clear();
    }
    const std::int64_t taken = queued_;
    busy_since_ = Clock::now();
    lock.unlock();
    bool more = work(settings, last);
    if (std::exchange(replaced_, false)) more = work(settings, last);
    lock.lock();
    busy_since_.reset();
    offered_ = taken;
    failing_ = settings && !store_;
    started_ = true;
    changed_.notify_all();
    if (!batch_.empty() && (last || !settings))
      account_->drop(health::Loss::write_failed, static_cast<std::int64_t>(std::exchange(batch_, {}).size()));
    if (more) continue;
    const auto is_pressed = [&] { return awaited_ > offered_ || queue_.size() >= kMaxHeld / 2; };
    changed_.wait_for(lock, failing_ ? kIdle : kRest,
                      [&] { return stopping_ || (!failing_ && is_pressed()); });
    if (!failing_) changed_.wait_for(lock, kIdle, [&] { return stopping_ || !queue_.empty(); });
  }
}

bool History::work(const std::optional<Settings>& settings, bool last) try {
  std::unique_lock lock(mutex_);
  const std::string damage = std::exchange(damage_, "");
  const std::shared_ptr<health::Account> account = account_;
  lock.unlock();
  if (!settings && !store_) {
    fault_.clear();
    return false;
  }
  if (store_ && !damage.empty()) throw sqlite::Failure(damage.c_str());
  if (store_ && access(path_.c_str(), F_OK) != 0 && errno == ENOENT)
    throw sqlite::Failure("it has been removed");

  const bool opening = !store_;
  if (opening) open();
  if (settings &&
      (opening || settings->max_age != applied_.max_age || settings->max_size != applied_.max_size)) {
    store_->configure(applied_ = *settings);
    next_expiry_ = {};
  }
  store_->append(batch_);
  account->deliver(static_cast<std::int64_t>(batch_.size()));
  if (!std::exchange(batch_, {}).empty()) ++revision_;

  bool more = store_->shrink();
  if (Clock::now() >= next_expiry_) {
    if (store_->expire(time_of(std::chrono::system_clock::now())))
      more = true;
    else
      next_expiry_ = Clock::now() + std::min<milliseconds>(kExpiryInterval, applied_.max_age / 4);
  }
  fault_.clear();
  if (settings && !last) return more;
  is_open_ = false;
  store_->close();
  store_.reset();
  return false;
} catch (const sqlite::Failure& failure) {
  recover(failure);
  return false;
} catch (const std::exception& error) {
  is_open_ = false;
  store_.reset();
  fault_.raise(health::Alarm::write_failed, path_ + ": " + error.what());
  return false;
}

void History::open() {
  store_ = std::make_unique<Store>(path_);
  settle_counts();
  const std::lock_guard lock(mutex_);
  ++files_;
  ++revision_;
  damage_.clear();
  is_open_ = true;
}

/// The running totals and the history are saved at different moments, so a kill can leave either ahead. Then
/// the higher is right. After a clean stop the totals are, since the user may have reset them.
void History::settle_counts() {
  const bool is_first_opening = files_ == 0 && (!started_ || failing_);  // A full disk can put it off.
  const std::map<Key, std::int64_t> reached =
      store_->interrupted() && is_first_opening ? store_->totals() : std::map<Key, std::int64_t>();
  for (const auto& [key, total] : reached) counts_.catch_up(key, total, store_->last_time() / 1000);
  const Time saved = store_->interrupted() ? time_written(counts_.path()) : 0;
  std::map<Key, Store::Balance> balances;
  for (const auto& [key, tally] : counts_.tallies()) {
    const Time day = day_start(tally.day).value_or(0);
    balances[key] = {tally.total, day != 0 ? tally.on_day : 0, day == day_start(saved) ? saved : day};
  }
  std::unique_lock lock(mutex_);
  for (const auto* held : {&batch_, &queue_})  // Those will be counted at their own times.
    for (const outputs::NumberedEvent& numbered : *held)
      if (const auto found = balances.find(key_of(numbered.event)); found != balances.end())
        found->second.total = std::min(found->second.total, numbered.event.count - 1);
  lock.unlock();
  for (const auto& [key, total] : reached) balances[key].total = std::max(balances[key].total, total);
  store_->carry_over(balances);
}

void History::recover(const sqlite::Failure& failure) {
  // A file that cannot be written can still be read.
  is_open_ = is_open_ && !failure.damaged();
  store_.reset();
  if (failure.damaged()) {
    sqlite::set_aside(path_);
    replaced_ = true;
    ledger_.alarms().pulse(
        health::Alarm::data_lost,
        fmt::format("{0}: {1}; what is left is now {0}.damaged, and a new history is begun", path_,
                    failure.what()));
    return;
  }
  const std::optional<health::DiskSpace> space = health::disk_space(directory_);
  fault_.raise_for_write(path_, space && space->full() ? ENOSPC : failure.system, failure.what());
}

}  // namespace saccade::history
