// A limit on how often something may happen: a token bucket.
#pragma once

#include <algorithm>
#include <chrono>

namespace saccade::http {

/// `burst` at once, and then one in each `interval`.
class Allowance {
 public:
  Allowance(int burst, std::chrono::milliseconds interval)
      : interval_(interval), credit_((burst - 1) * interval) {}

  bool is_spent() const { return whole_at_ - Clock::now() > credit_; }
  void spend() { whole_at_ = std::max(whole_at_, Clock::now()) + interval_; }
  /// It will be whole again sooner.
  bool operator<(const Allowance& other) const { return whole_at_ < other.whole_at_; }

 private:
  using Clock = std::chrono::steady_clock;

  std::chrono::milliseconds interval_, credit_;
  Clock::time_point whole_at_;
};

}  // namespace saccade::http
