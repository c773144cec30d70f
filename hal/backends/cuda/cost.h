// The cost model: how many cycles a kernel will take.
//
// A launch loads several resources of a multiprocessor, and a block also has a path of its own that nothing
// can shorten. Each load is a weighted sum of simple counts. The loads overlap, but not perfectly, so the
// estimate is a norm of them. benchmarks/fit_cost_model.py finds the weights from the timings of `bench
// --tune`, and writes them into the calls of `Cost::add`.
#pragma once

#include <string>

#include "hal/backends/cuda/tiling.h"
#include "hal/program/program.h"

namespace saccade::hal::cuda {

class Cost {
 public:
  /// `serial` overlaps nothing.
  enum Resource { issue, shared_memory, cache, memory, path, serial };

  /// `terms`, unless it is null, gets "name:resource:count;" for each.
  explicit Cost(std::string* terms) : terms_(terms) {}

  /// `weight` is the cycles for each of `count`.
  void add(const char* name, double weight, Resource resource, double count);
  double cycles() const;

 private:
  double loads_[serial + 1] = {};
  std::string* terms_;
};

constexpr double flag(bool condition) { return condition ? 1 : 0; }
/// How much longer an activation is than a piecewise linear one: 0, 1 or 2.
double curvature(Activation::Kind kind);
/// For each multiprocessor, of a layer's tensors.
double bytes_beyond_l2(double bytes, const Gpu& gpu);

Cost conv_cost(const ConvShape& shape, const Tiling& tiling, const Gpu& gpu, std::string* terms = nullptr);
double stem_cycles(const ConvShape& shape, const Gpu& gpu);
double depthwise_cycles(const Conv& conv, int samples, const Gpu& gpu);
/// Of a 2x2 max-pool in INT8. Unless it is `awaited`, it starts beside other kernels.
double halving_cycles(const View& input, int samples, const Gpu& gpu, bool awaited);

}  // namespace saccade::hal::cuda
