// The matchers that put several convolutions into one kernel. Each offers a chain, which is taken where the
// cost model expects it to beat the layers' own kernels.
#pragma once

#include <optional>
#include <vector>

#include "hal/backends/cuda/chain.h"
#include "hal/backends/cuda/uses.h"

namespace saccade::hal::cuda {

struct Fusion {
  std::vector<int> operations;
  Chain chain;
  std::optional<Gating> gating;
  std::optional<FusedConv> tailed;  ///< In place of a chain: two layers for one lean kernel.
};

struct GatedHead {
  std::vector<Fusion> fusions;
  std::vector<std::optional<View>> live;  ///< For each level; empty where it is not gated.
};

/// For a program that ends with `Detect`. Where only some of a layer's filters can wait, the layer keeps the
/// others, and those are added to `program` as an operation after all the rest; `origins` then names the
/// layer.
GatedHead gate_head(Program& program, std::vector<int>& origins, Planning& planning);

/// Cuts a run of chainable operations, with no other work between them, into the chains that take least time
/// in all.
std::vector<Fusion> find_chains(const Program& program, const Uses& uses, const std::vector<int>& run,
                                const Planning& planning);

}  // namespace saccade::hal::cuda
