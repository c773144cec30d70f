// The numbers on a device's messages. They rise, and none is used twice, not even after a crash.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>

#include "base/descriptor.h"
#include "pipelines/outputs/alarms.h"

namespace saccade::outputs {

/// The file holds a number beyond any in use, so taking one never waits for the disk. A crash skips ahead to
/// it; a clean stop writes the exact number and leaves no gap.
class Sequence {
 public:
  /// Throws Error for a file that a later saccade wrote.
  Sequence(std::string path, Alarms& alarms);
  ~Sequence() { store(next_); }

  /// From any thread.
  std::int64_t take() { return next_++; }

  /// Keeps the file well ahead. Call it every second or so.
  void reserve();

 private:
  bool store(std::int64_t number);

  const std::string path_;
  Alarms& alarms_;
  Descriptor file_;
  std::atomic<std::int64_t> next_{1};
  std::int64_t reserved_ = 0;
};

}  // namespace saccade::outputs
