#include "pipelines/health/ledger.h"

#include <utility>

#include "base/log.h"

namespace saccade::health {
namespace {

const char* name_of(Loss reason) {
  switch (reason) {
    case Loss::queue_full: return "queue_full";
    case Loss::outbox_full: return "outbox_full";
    case Loss::rejected: return "rejected";
    case Loss::damaged: return "damaged";
    case Loss::write_failed: return "write_failed";
    case Loss::no_video: return "no_video";
    case Loss::closed: return "closed";
  }
  return "";
}

}  // namespace

std::int64_t AccountStatus::all_dropped() const {
  std::int64_t sum = 0;
  for (const auto& entry : dropped) sum += entry.second;
  return sum;
}

Account::Account(std::string name, Ledger& ledger) : ledger_(ledger), status_{std::move(name)} {}

Account::~Account() { drop(Loss::closed, status_.waiting()); }

void Account::accept(std::int64_t count) {
  const std::lock_guard lock(mutex_);
  status_.accepted += count;
}

void Account::deliver(std::int64_t count) {
  const std::lock_guard lock(mutex_);
  status_.delivered += count;
}

void Account::drop(Loss reason, std::int64_t count) {
  if (count <= 0) return;
  {
    const std::lock_guard lock(ledger_.mutex_);
    ledger_.losses_[reason] += count;
  }
  std::unique_lock lock(mutex_);
  const std::int64_t total = status_.dropped[name_of(reason)] += count;
  lock.unlock();
  ledger_.alarms_.pulse(Alarm::data_lost,
                        fmt::format("{}: {} dropped as {}", status_.name, total, name_of(reason)));
}

AccountStatus Account::status() const {
  const std::lock_guard lock(mutex_);
  return status_;
}

std::shared_ptr<Account> Ledger::open(const std::string& name) {
  const std::lock_guard lock(mutex_);
  for (auto entry = accounts_.begin(); entry != accounts_.end();)
    entry = entry->second.expired() ? accounts_.erase(entry) : std::next(entry);
  std::shared_ptr<Account> account = accounts_[name].lock();
  if (!account) accounts_[name] = account = std::make_shared<Account>(name, *this);
  return account;
}

std::vector<AccountStatus> Ledger::accounts() const {
  std::unique_lock lock(mutex_);
  const std::map<std::string, std::weak_ptr<Account>> accounts = accounts_;
  lock.unlock();
  std::vector<AccountStatus> statuses;
  for (const auto& entry : accounts)
    if (const std::shared_ptr<Account> account = entry.second.lock()) statuses.push_back(account->status());
  return statuses;
}

std::map<Loss, std::int64_t> Ledger::losses() const {
  const std::lock_guard lock(mutex_);
  return losses_;
}

}  // namespace saccade::health
