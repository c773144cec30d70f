// A camera's ring of buffers, in the best memory that its driver and the GPU agree on.
#pragma once

#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "pipelines/sources/v4l2/device.h"

namespace saccade::v4l2 {

/// A filled buffer. The driver gets it back when the last copy of `owner` goes.
struct Filled {
  const void* data = nullptr;
  std::size_t bytes = 0;
  bool damaged = false;
  std::chrono::steady_clock::time_point captured;
  std::shared_ptr<const void> owner;
};

class Buffers : public std::enable_shared_from_this<Buffers> {
 public:
  /// Starts streaming, in the format already set. With a `gpu` of -1 the buffers are only mapped.
  static std::shared_ptr<Buffers> start(std::unique_ptr<Device> device, std::size_t bytes, int gpu);
  /// Closes the device, so that it can be opened again. Buffers that are lent out stay readable.
  void stop();

  std::optional<Filled> next(std::chrono::milliseconds timeout);

  /// A driver may grant fewer than were asked for.
  int count() const { return static_cast<int>(slots_.size()); }

  /// How the GPU reads them in place, in words; empty where `Filled::data` is ordinary memory.
  const std::string& sharing() const { return sharing_; }

 private:
  struct Slot {
    std::shared_ptr<void> mapping;
    std::shared_ptr<const void> shared;  ///< After `mapping`, so that it is undone first.
    void* host = nullptr;
    const void* address = nullptr;  ///< For the detector.
    std::size_t bytes = 0;
  };
  struct Request;

  unsigned request(unsigned count);
  void use_pinned(std::size_t bytes, int gpu);
  void use_mapped();
  void export_to(int gpu);
  void register_with(int gpu);
  bool queue(unsigned index);
  void queue_all();

  std::mutex mutex_;  ///< For `device_`, which frames use from other threads.
  std::unique_ptr<Device> device_;
  v4l2_memory memory_ = V4L2_MEMORY_MMAP;
  std::vector<Slot> slots_;
  std::string sharing_;
};

}  // namespace saccade::v4l2
