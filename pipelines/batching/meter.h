// A camera's counters, which several threads write and read.
#pragma once

#include <mutex>

#include "pipelines/core/status.h"
#include "pipelines/sources/common/source.h"

namespace saccade::batching {

class Meter {
 public:
  template <class Change>
  void update(const Change& change) {
    const std::lock_guard<std::mutex> lock(mutex_);
    change(status_);
  }

  void count_result(sources::Milliseconds latency);
  CameraStatus read() const;

 private:
  struct Mark {
    sources::SteadyClock::time_point time = sources::SteadyClock::now();
    std::int64_t frames = 0;
  };

  mutable std::mutex mutex_;
  CameraStatus status_;
  Mark older_, newer_;  ///< The rate is measured from the older.
};

}  // namespace saccade::batching
