// The cost model: how many cycles a tiling will take.
//
// A tiling loads several resources of a multiprocessor, and a block also has a path of its own that nothing
// can shorten. Each load is a weighted sum of simple counts. The loads overlap, but not perfectly, so the
// estimate is a norm of them. benchmarks/fit_cost_model.py finds the weights from the timings of `bench
// --tune`.
#pragma once

#include <array>

#include "hal/backends/cuda/tiling.h"

namespace saccade::hal::cuda {

struct CostTerm {
  enum Resource { issue, shared_memory, cache, memory, path, kResources };
  Resource resource;
  double count;
};

constexpr int kCostTerms = 44;
std::array<CostTerm, kCostTerms> cost_terms(const ConvShape& shape, const Tiling& tiling, const Gpu& gpu);

double estimate(const ConvShape& shape, const Tiling& tiling, const Gpu& gpu);

}  // namespace saccade::hal::cuda
