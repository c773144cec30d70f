// What is done to the state directory every second, on a thread that a hung disk may stop.
#pragma once

#include <mutex>
#include <string>
#include <thread>

#include "base/steady_condition.h"
#include "pipelines/health/alarms.h"
#include "pipelines/outputs/publisher.h"

namespace saccade::service {

/// Holds `disk_full` up while the disk is, and keeps message numbers reserved.
class StateWatch {
 public:
  StateWatch(std::string directory, health::Alarms& alarms, outputs::Publisher& publisher);
  StateWatch(const StateWatch&) = delete;
  StateWatch& operator=(const StateWatch&) = delete;
  ~StateWatch();

 private:
  void run();

  const std::string directory_;
  health::Alarms& alarms_;
  outputs::Publisher& publisher_;
  std::mutex mutex_;
  SteadyCondition changed_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace saccade::service
