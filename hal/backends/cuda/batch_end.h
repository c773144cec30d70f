// The place in a stream where a batch ends.
#pragma once

#include <chrono>
#include <thread>

#include "hal/backends/cuda/handles.h"

namespace saccade::hal::cuda {

/// An event that can wake a thread raises an interrupt even when none is asleep. That takes tens of
/// microseconds from whichever core gets it, so a batch that will be polled for ends with a silent event.
class BatchEnd {
 public:
  void mark(cudaStream_t stream, bool wakes) {
    wakes_ = wakes;
    check(cudaEventRecord(event(), stream), "starting a batch");
  }

  bool reached() const { return cudaEventQuery(event()) == cudaSuccess; }

  /// Throws if the batch failed.
  void sleep_until_reached() const {
    constexpr std::chrono::microseconds kNap{100};
    while (!wakes_ && cudaEventQuery(event()) == cudaErrorNotReady) std::this_thread::sleep_for(kNap);
    check(cudaEventSynchronize(event()), "running a batch");
  }

 private:
  cudaEvent_t event() const { return (wakes_ ? waking_ : silent_).get(); }

  Event silent_ = make_event(cudaEventDisableTiming);
  Event waking_ = make_event(cudaEventDisableTiming | cudaEventBlockingSync);
  bool wakes_ = false;
};

}  // namespace saccade::hal::cuda
