// Running models in tests.
#pragma once

#include <algorithm>
#include <cmath>
#include <random>
#include <string>
#include <vector>

#include "runtime/engine/runner.h"
#include "runtime/load/load.h"
#include "tests/support/support.h"

namespace saccade::test {

using Numbers = std::vector<float>;

inline Numbers random_numbers(std::mt19937& random, std::int64_t count, float low = -1, float high = 1) {
  Numbers numbers(count);
  for (float& x : numbers) x = low + (high - low) * static_cast<float>(random() % 100001) / 100000;
  return numbers;
}

inline Target host_target(hal::BackendKind kind) { return {hal::make_backend({kind})}; }

/// Every output, from the reference backend.
inline std::vector<Numbers> run(const Model& model, const Numbers& input) {
  Runner runner(model, host_target(hal::BackendKind::reference), Runner::Feed::tensors);
  runner.write(0, 0, input.data());
  runner.run(1);
  std::vector<Numbers> outputs;
  for (std::size_t i = 0; i < model.graph.outputs.size(); ++i) outputs.push_back(runner.read(i, 0));
  return outputs;
}

/// The largest difference, over the largest magnitude in `expected` or 1. Infinite for a NaN or another
/// length.
inline float relative_error(const Numbers& actual, const Numbers& expected) {
  if (actual.size() != expected.size()) return INFINITY;
  float largest = 1, error = 0;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    const float difference = std::abs(actual[i] - expected[i]);
    largest = std::max(largest, std::abs(expected[i]));
    error = std::max(error, std::isnan(difference) ? INFINITY : difference);
  }
  return error / largest;
}

inline Model load(const std::string& path, formats::LoadOptions::Weights weights,
                  const std::string& size = "") {
  ModelOptions options;
  options.model = path;
  options.size = size;
  options.backend = "cpu";
  options.threads = 1;
  return load::load_model(options, {weights});
}

template <class Kind>
int count_of(const Graph& graph) {
  return static_cast<int>(std::count_if(graph.nodes.begin(), graph.nodes.end(), [](const Node& node) {
    return std::holds_alternative<Kind>(node.op);
  }));
}

}  // namespace saccade::test
