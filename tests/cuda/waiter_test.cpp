#include "hal/backends/cuda/waiter.h"

#include <doctest/doctest.h>

namespace saccade::hal::cuda {
namespace {

using std::chrono::microseconds;

struct SimulatedTime : std::chrono::steady_clock {
  static inline time_point present{};
  static time_point now() { return present; }
  static void sleep_until(time_point time) { present = time; }
};

struct Wait {
  microseconds polled{}, late{};
};

/// A poll takes a microsecond, and a blocked thread wakes a hundred after its batch has ended.
Wait wait_for_batch(Waiter<SimulatedTime>& waiter, microseconds length) {
  const SimulatedTime::time_point start = SimulatedTime::now(), end = start + length;
  Wait wait;
  const auto finished = [&] {
    ++wait.polled;
    return (SimulatedTime::present += microseconds(1)) >= end;
  };
  waiter.wait(start, finished, [&] { SimulatedTime::present = end + microseconds(100); });
  wait.late = std::chrono::duration_cast<microseconds>(SimulatedTime::now() - end);
  return wait;
}

Wait settled_wait(Waiter<SimulatedTime>& waiter, microseconds length) {
  for (int batch = 0; batch < 3; ++batch) wait_for_batch(waiter, length);
  return wait_for_batch(waiter, length);
}

TEST_CASE("a short batch is polled, a longer one mostly slept through, and a long one never polled") {
  Waiter<SimulatedTime> brief, longer, longest;
  CHECK(settled_wait(brief, microseconds(500)).late.count() == 0);
  const Wait mostly_asleep = settled_wait(longer, microseconds(8000));
  CHECK(mostly_asleep.late.count() == 0);
  CHECK(mostly_asleep.polled.count() < 800);
  CHECK(settled_wait(longest, microseconds(100000)).polled.count() == 1);
  CHECK(brief.polls());
  CHECK(longer.polls());
  CHECK_FALSE(longest.polls());
}

TEST_CASE("dozing ends before the batch does, and the wait after it is as prompt") {
  Waiter<SimulatedTime> waiter;
  settled_wait(waiter, microseconds(8000));
  const SimulatedTime::time_point start = SimulatedTime::now(), end = start + microseconds(8000);
  const auto finished = [&] { return (SimulatedTime::present += microseconds(1)) >= end; };
  waiter.doze(start, finished);
  CHECK(SimulatedTime::now() > end - microseconds(800));
  CHECK(SimulatedTime::now() < end - microseconds(200));
  waiter.wait(start, finished, [] { FAIL("it blocked"); });
  CHECK(SimulatedTime::now() == end);
}

TEST_CASE("batches that become quicker are overslept once, and those that become slower are not polled") {
  Waiter<SimulatedTime> waiter;
  settled_wait(waiter, microseconds(8000));
  CHECK(wait_for_batch(waiter, microseconds(4000)).late.count() > 1000);
  CHECK(wait_for_batch(waiter, microseconds(4000)).late.count() <= 100);
  CHECK(settled_wait(waiter, microseconds(20000)).polled.count() == 1);
}

}  // namespace
}  // namespace saccade::hal::cuda
