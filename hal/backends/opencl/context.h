// One device's context: its memory, its queues and its compiler.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "hal/backends/opencl/properties.h"

namespace saccade::hal::opencl {

using SharedProgram = std::shared_ptr<cl::OpaqueProgram>;

/// An instruction that multiplies and sums four pairs of bytes.
struct DotProduct {
  const char* macro;  ///< What chooses it in kernels/dot.cl.
  const char* name;
};

/// Any thread may use it.
class Context {
 public:
  /// That of `probe().devices[index]`. It lasts as long as the process, since drivers dislike being shut
  /// down.
  static Context& of(int index);

  const Properties& device() const { return device_; }

  Owned<cl::Queue> make_queue(bool timed = false) const;
  /// With `contents`, kernels may only read it. Throws Error beyond the device's limit.
  Owned<cl::Memory> allocate(std::int64_t bytes, const void* contents = nullptr) const;

  /// Throws Error, with the compiler's words. A source that is in use already is not built again.
  SharedProgram build(const std::string& source, bool cache_on_disk);

  /// The device's best that has passed a trial, or else plain multiplies.
  const DotProduct& dot_product();

 private:
  explicit Context(const Properties& device);

  SharedProgram from_binary(const std::string& binary) const;
  SharedProgram from_source(const std::string& source) const;
  bool passes_trial(const DotProduct& dot);

  const Properties& device_;
  cl::Context context_ = nullptr;
  std::string options_;
  std::mutex mutex_;
  std::map<std::string, std::weak_ptr<cl::OpaqueProgram>> programs_;  ///< By source.
  std::once_flag dot_chosen_;
  DotProduct dot_{"DOT_PLAIN", "int32"};
};

}  // namespace saccade::hal::opencl
