// Tasks as built kernels with their arguments set: choosing among the candidates, and tuning.
#pragma once

#include <string>
#include <vector>

#include "hal/backends/opencl/memory.h"
#include "saccade/error.h"

namespace saccade::hal::opencl {

/// A kernel needs more work-items or local memory than its device gives it.
struct TooLarge : Error {
  using Error::Error;
};

class Launch {
 public:
  /// Throws TooLarge, or Error where the kernel does not build.
  Launch(const Candidate& candidate, Context& context, const DeviceMemory& memory, bool cache_on_disk);

  /// Sets one of the parameters that a kernel has after PARAMETERS.
  template <class Value>
  void set_extra(int index, const Value& value) {
    set_argument(samples_argument_ + 1 + index, &value, sizeof(Value));  // NOLINT(bugprone-sizeof-expression)
  }

  /// With `events`, it adds the launch's own.
  void enqueue(cl::Queue queue, int samples, std::vector<Owned<cl::Event>>* events = nullptr);

  const std::string& name() const { return name_; }
  const std::string& instruction() const { return instruction_; }
  std::int64_t table_bytes() const { return table_bytes_; }

 private:
  struct Zeroed {
    DeviceMemory::Place place;
    std::int64_t sample_bytes;
  };

  void fit_group(const Properties& device);
  void bind(const std::vector<Argument>& arguments, const Context& context, const DeviceMemory& memory);
  void set_argument(cl::Uint index, const void* value, std::size_t size);

  std::string name_, instruction_;
  SharedProgram program_;
  Owned<cl::Kernel> kernel_;
  Kernel::Grid grid_;
  std::vector<Owned<cl::Memory>> tables_;
  std::int64_t table_bytes_ = 0;
  std::vector<Zeroed> zeroed_;
  cl::Uint samples_argument_ = 0;
  int samples_ = 0;  ///< What that argument is now.
};

/// A launch for each task: the candidate that tuning has found, or else the first that the device can run.
std::vector<Launch> choose_launches(std::vector<Task> tasks, Context& context, const DeviceMemory& memory,
                                    const CompileOptions& options, int threads);

/// How long the device spent on finished launches of a timed queue.
double milliseconds(const std::vector<Owned<cl::Event>>& events);

}  // namespace saccade::hal::opencl
