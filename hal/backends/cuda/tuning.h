// Choosing among the ways to run a layer: by the cost model, or by what `bench --tune` has timed.
#pragma once

#include <functional>
#include <string>

#include "hal/backends/cuda/cost.h"
#include "hal/device/backend.h"

namespace saccade::hal::cuda {

struct Choices {
  std::string key;  ///< All that the layer's speed depends on.
  std::size_t count = 0;
  std::function<std::string(std::size_t)> name;
  std::function<Cost(std::size_t, std::string* terms)> cost;
  std::function<double(std::size_t)> time;  ///< In milliseconds. Empty where they are not to be timed.
};

/// There must be at least one.
std::size_t choose(const Choices& choices, const Gpu& gpu, const CompileOptions& options);

}  // namespace saccade::hal::cuda
