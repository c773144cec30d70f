// What the two host backends, `reference` and `cpu`, are made of.
#pragma once

#include <functional>
#include <memory>

#include "hal/backends/host/memory.h"
#include "hal/backends/host/thread_pool.h"
#include "hal/device/backend.h"

namespace saccade::hal::host {

struct Sample {
  int index = 0;
  const Slot* slot = nullptr;  ///< In host memory; for `Preprocess`.
  SampleResult result;         ///< From `Detect`.
};

/// An operation made ready to run. It may refer to the memory and the pool of its Context, but not the
/// program.
struct Launch {
  std::function<void(Sample&)> run;
  std::string variant;  ///< Ends the kernel's name.
  std::string instruction;
};

/// What an operation will run with.
struct Context {
  HostMemory& memory;
  ThreadPool& pool;
  unsigned shuffle;  ///< CompileOptions::shuffle, made different for each operation.
};

using Planner = Launch (*)(const Operation& operation, const Context& context);

/// Plain loops over the portable kernels. This is the `reference` backend.
Launch plan_plain(const Operation& operation, const Context& context);

std::unique_ptr<Backend> make_host_backend(const BackendChoice& choice, Planner planner);

}  // namespace saccade::hal::host
