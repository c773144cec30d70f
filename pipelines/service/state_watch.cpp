#include "pipelines/service/state_watch.h"

#include <pthread.h>

#include <cerrno>
#include <utility>

#include "pipelines/health/disk.h"

namespace saccade::service {

StateWatch::StateWatch(std::string directory, health::Alarms& alarms, outputs::Publisher& publisher)
    : directory_(std::move(directory)), alarms_(alarms), publisher_(publisher), thread_([this] { run(); }) {}

StateWatch::~StateWatch() {
  std::unique_lock lock(mutex_);
  stopping_ = true;
  changed_.notify_all();
  lock.unlock();
  thread_.join();
}

void StateWatch::run() {
  pthread_setname_np(pthread_self(), "state");
  health::Fault full(alarms_);
  std::unique_lock lock(mutex_);
  do {
    lock.unlock();
    const health::DiskCall call(alarms_, directory_);
    publisher_.reserve_numbers();
    if (const auto space = health::disk_space(directory_); space && space->full())
      full.raise_for_write(directory_, ENOSPC);
    else
      full.clear();
    lock.lock();
  } while (!changed_.wait_for(lock, std::chrono::seconds(1), [&] { return stopping_; }));
}

}  // namespace saccade::service
