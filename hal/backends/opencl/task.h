// From a program's operations to the kernels that could do them.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "hal/backends/opencl/context.h"
#include "hal/backends/opencl/kernel.h"
#include "hal/device/backend.h"

namespace saccade::hal::opencl {

/// One way to do a task.
struct Candidate {
  std::string name;  ///< Ends the kernel's name.
  std::function<Kernel()> generate;
  std::string instruction = "fma";
};

/// One launch. It refers to the program and to its Planning.
struct Task {
  std::vector<Candidate>
      candidates;    ///< The likely fastest first. Later ones stand in for one that does not fit.
  std::string key;   ///< All that its speed depends on; empty where it is not worth tuning.
  std::string name;  ///< When set, it replaces the operation's in the kernel's name.
};

struct Planning {
  Context& context;
  int batch;
  std::vector<Buffer> buffers;  ///< The program's, and then those that tasks add for their own use.
  bool for_cpu = false;         ///< For the operation in hand.
  int results = -1;             ///< The buffer that `Detect` writes.

  Target target() const { return {context.device(), buffers, for_cpu}; }
};

/// Whether `plan_tasks` can do it.
bool has_kernel(const Operation& operation);

std::vector<Task> plan_tasks(const Operation& operation, Planning& planning);

}  // namespace saccade::hal::opencl
