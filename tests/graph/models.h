// Running models in tests.
#pragma once

#include <algorithm>
#include <cmath>
#include <random>
#include <string>
#include <vector>

#include "runtime/engine/engine.h"
#include "runtime/load/load.h"
#include "tests/support/support.h"

namespace saccade::test {

using Numbers = std::vector<float>;

inline Numbers random_numbers(std::mt19937& random, std::int64_t count, float low = -1, float high = 1) {
  Numbers numbers(count);
  for (float& x : numbers) x = low + (high - low) * static_cast<float>(random() % 100001) / 100000;
  return numbers;
}

inline engine::Target host_target(const char* backend_name) { return {hal::make_backend({backend_name})}; }

/// Every output, for one sample of the one input.
inline std::vector<Numbers> outputs_of(engine::Engine& engine, const Numbers& input) {
  const Graph& graph = engine.model().graph;
  std::vector<engine::Result> results = engine.infer({{"", graph.shape(graph.inputs[0]), input}});
  std::vector<Numbers> outputs;
  for (FloatTensor& tensor : results.at(0).tensors) outputs.push_back(std::move(tensor.values));
  return outputs;
}

/// The same, from the reference backend.
inline std::vector<Numbers> run(const Model& model, const Numbers& input) {
  engine::Engine engine(model, host_target("reference"), {engine::Task::infer});
  return outputs_of(engine, input);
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
