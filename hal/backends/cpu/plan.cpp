#include "hal/backends/cpu/plan.h"

#include "hal/backends/cpu/dispatch.h"

namespace saccade::hal::cpu {

host::Launch plan_fast(const Operation& operation, const host::Context& context) {
  Plan fast;
  if (const std::optional<Kernels> kernels = choose_kernels())
    fast = std::visit([&](const auto& op) { return plan(op, *kernels, context); }, operation.op);
  return fast ? std::move(*fast) : host::plan_plain(operation, context);
}

}  // namespace saccade::hal::cpu
