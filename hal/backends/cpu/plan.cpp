#include "hal/backends/cpu/plan.h"

#include "hal/backends/cpu/dispatch.h"
#include "hal/backends/cpu/gated_head.h"

namespace saccade::hal::cpu {

host::Lowered lower_program(const Program& program) {
  host::Lowered lowered = host::one_by_one(plan_fast)(program);
  if (const std::optional<Kernels> kernels = choose_kernels()) gate_head(lowered, *kernels);
  return lowered;
}

host::Launch plan_fast(const Operation& operation, const host::Context& context) {
  Plan fast;
  if (const std::optional<Kernels> kernels = choose_kernels())
    fast = std::visit([&](const auto& op) { return plan(op, *kernels, context); }, operation.op);
  return fast ? std::move(*fast) : host::plan_plain(operation, context);
}

}  // namespace saccade::hal::cpu
