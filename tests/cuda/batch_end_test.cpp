#include "hal/backends/cuda/batch_end.h"

#include <atomic>

#include "tests/support/support.h"

namespace saccade::hal::cuda {
namespace {

void hold_until_released(void* released) {
  while (!*static_cast<std::atomic<bool>*>(released)) std::this_thread::yield();
}

TEST_CASE("a batch's end on the gpu is waited for, whether or not it wakes the thread" * test::needs_gpu()) {
  const Stream stream = make_stream();
  BatchEnd end;
  for (const bool wakes : {false, true, false}) {
    CAPTURE(wakes);
    std::atomic<bool> released{false};
    REQUIRE(cudaLaunchHostFunc(stream.get(), hold_until_released, &released) == cudaSuccess);
    end.mark(stream.get(), wakes);
    CHECK_FALSE(end.reached());
    std::thread releaser([&] {
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
      released = true;
    });
    end.sleep_until_reached();
    CHECK(released.load());
    CHECK(end.reached());
    releaser.join();
    CHECK(cudaGetLastError() == cudaSuccess);
  }
}

}  // namespace
}  // namespace saccade::hal::cuda
