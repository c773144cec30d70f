// What the two host backends, `reference` and `cpu`, are made of.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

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

/// A byte for each pixel of an image, row after row: not 0 where the pixel is wanted.
using PixelMask = std::vector<std::uint8_t>;

/// What an operation will run with.
struct Context {
  HostMemory& memory;
  ThreadPool& pool;
  unsigned shuffle;  ///< CompileOptions::shuffle, made different for each operation.
  /// For a Conv. When set, the output pixels that the running sample needs; the others may be left as they
  /// are.
  std::shared_ptr<const PixelMask> needed;
};

using Planner = std::function<Launch(const Operation& operation, const Context& context)>;

/// A program as a backend will run it. It starts with the buffers of the program that it was made from.
struct Lowered {
  struct Stage {
    int origin;  ///< The operation of that program whose work it does.
    Planner planner;
  };
  Program program;
  std::vector<Stage> stages;  ///< One for each operation.
};

using Lowering = std::function<Lowered(const Program& program)>;

/// Leaves a program as it is, and gives every operation to `planner`.
Lowering one_by_one(Planner planner);

/// Plain loops over the portable kernels. This is the `reference` backend.
Launch plan_plain(const Operation& operation, const Context& context);

std::unique_ptr<Backend> make_host_backend(const BackendChoice& choice, Lowering lowering);

}  // namespace saccade::hal::host
