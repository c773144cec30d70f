// The accounts: each message, clip and snapshot ends as delivered, waiting, or dropped for a counted reason.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "pipelines/health/alarms.h"

namespace saccade::health {

/// docs/service.md says what each means.
enum class Loss { queue_full, outbox_full, rejected, damaged, write_failed, no_video, closed };

struct AccountStatus {
  std::string name;
  std::int64_t accepted = 0, delivered = 0;
  std::map<std::string, std::int64_t> dropped;  ///< By reason.

  std::int64_t all_dropped() const;
  std::int64_t waiting() const { return accepted - delivered - all_dropped(); }
};

class Ledger;

/// A loss cannot be counted without raising its alarm, and what is neither delivered nor handed over by the
/// time that the account closes is a loss. For any thread.
class Account {
 public:
  Account(std::string name, Ledger& ledger);
  Account(const Account&) = delete;
  Account& operator=(const Account&) = delete;
  ~Account();

  void accept(std::int64_t count = 1);
  void deliver(std::int64_t count = 1);
  void drop(Loss reason, std::int64_t count = 1);
  /// They are safe, and someone else's to deliver: another output's, or the next run's.
  void hand_over(std::int64_t count) { accept(-count); }

  AccountStatus status() const;

 private:
  Ledger& ledger_;
  mutable std::mutex mutex_;
  AccountStatus status_;
};

/// It outlives its accounts. For any thread.
class Ledger {
 public:
  /// The account of that name, which stays open for as long as anyone holds it.
  std::shared_ptr<Account> open(const std::string& name);

  std::vector<AccountStatus> accounts() const;
  /// In every account that there has been.
  std::map<Loss, std::int64_t> losses() const;

  Alarms& alarms() { return alarms_; }
  const Alarms& alarms() const { return alarms_; }

 private:
  friend class Account;

  Alarms alarms_;
  mutable std::mutex mutex_;
  std::map<std::string, std::weak_ptr<Account>> accounts_;
  std::map<Loss, std::int64_t> losses_;
};

}  // namespace saccade::health
