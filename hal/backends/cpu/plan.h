// The `cpu` backend's planners. Each gives nothing for an operation that is better left to the portable
// kernel.
#pragma once

#include <optional>

#include "hal/backends/cpu/kernels.h"
#include "hal/backends/host/launch.h"

namespace saccade::hal::cpu {

/// This is the `cpu` backend: `plan_fast` for every operation, with heads gated where they can be.
host::Lowered lower_program(const Program& program);

/// The fastest kernel that this processor has for the operation.
host::Launch plan_fast(const Operation& operation, const host::Context& context);

using Plan = std::optional<host::Launch>;

Plan plan(const Preprocess& op, const Kernels& kernels, const host::Context& context);
Plan plan(const Conv& op, const Kernels& kernels, const host::Context& context);
Plan plan(const Deconv& op, const Kernels& kernels, const host::Context& context);
Plan plan(const Pool& op, const Kernels& kernels, const host::Context& context);
Plan plan(const PoolGradient& op, const Kernels& kernels, const host::Context& context);
Plan plan(const Reduce& op, const Kernels& kernels, const host::Context& context);
Plan plan(const Resize& op, const Kernels& kernels, const host::Context& context);
Plan plan(const Copy& op, const Kernels& kernels, const host::Context& context);
Plan plan(const Unary& op, const Kernels& kernels, const host::Context& context);
Plan plan(const Binary& op, const Kernels& kernels, const host::Context& context);
Plan plan(const Softmax& op, const Kernels& kernels, const host::Context& context);
Plan plan(const MatMul& op, const Kernels& kernels, const host::Context& context);
Plan plan(const TopK& op, const Kernels& kernels, const host::Context& context);
Plan plan(const LayerNorm& op, const Kernels& kernels, const host::Context& context);
Plan plan(const Attention& op, const Kernels& kernels, const host::Context& context);
Plan plan(const DeformableAttention& op, const Kernels& kernels, const host::Context& context);
Plan plan(const Detect& op, const Kernels& kernels, const host::Context& context);

template <class Op>
Plan plan(const Op& /*op*/, const Kernels& /*kernels*/, const host::Context& /*context*/) {
  return {};
}

/// For each level of a head, the cells that are live (hal/lower/gated_head.h); null where all are.
using LiveCells = std::vector<std::shared_ptr<const host::PixelMask>>;

/// Detection that reads nothing of the other cells.
host::Launch plan_detect(const Detect& op, const LiveCells& live, const Kernels& kernels,
                         const host::Context& context);

/// The placed picture of a host frame as dense RGB bytes, on the calling thread.
void sample_rgb(const Source& source, std::uint8_t* to);

}  // namespace saccade::hal::cpu
