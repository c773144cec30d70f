#include "hal/backends/cpu/plan.h"

#include "hal/backends/cpu/dispatch.h"

namespace saccade::hal {

Launch plan_fast(const Operation& operation, const Site& site) {
  cpu::Plan fast;
  if (const std::optional<cpu::Kernels> kernels = cpu::choose_kernels())
    fast = std::visit([&](const auto& op) { return cpu::plan(op, *kernels, site); }, operation.op);
  return fast ? std::move(*fast) : plan_plain(operation, site);
}

}  // namespace saccade::hal
