// The numbers on a device's messages. They rise, and none is used twice, not even after a crash.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>

#include "base/descriptor.h"
#include "pipelines/health/alarms.h"

namespace saccade::outputs {

/// The file holds a number beyond any in use, so taking one never waits for the disk. A crash skips ahead to
/// it; a clean stop writes the exact number and leaves no gap. PATH.copy holds the same, so that damage to
/// one of them does not leave it to the clock to say what is beyond.
class Sequence {
 public:
  /// Throws Error for a file that a later saccade wrote.
  Sequence(const std::string& path, health::Alarms& alarms);
  ~Sequence() { store(next_); }

  /// From any thread.
  std::int64_t take() { return next_++; }

  /// Keeps the files well ahead. Call it every second or so.
  void reserve();

 private:
  struct File {
    /// Empty where there is no such file, and 0 where it is damaged.
    std::optional<std::int64_t> read() const;
    bool write(std::int64_t number);

    const std::string path;
    health::Fault fault;
    Descriptor descriptor{};
  };

  bool store(std::int64_t number);

  File file_, copy_;
  std::atomic<std::int64_t> next_{1};
  std::int64_t reserved_ = 0;
};

}  // namespace saccade::outputs
