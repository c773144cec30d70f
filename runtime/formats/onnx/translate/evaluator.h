// Works out single numbers of a graph's values on the host, reading only the numbers that they depend on.
// The importer folds shape arithmetic with it, and finds out what a detection head does by watching the
// reads.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <vector>

#include "runtime/graph/graph.h"

namespace saccade::onnx {

using Index = std::array<std::int64_t, hal::kMaxRank>;

Index unravel(std::int64_t position, const Shape& shape);

class Evaluator {
 public:
  /// Thrown when the steps or the stack would run out.
  struct TooCostly {};
  /// Gives the numbers of the values at which evaluation stops.
  using Source = std::function<float(ValueId, const Index&)>;

  /// Arithmetic, products, 1x1 convolutions and whatever only moves numbers.
  static bool can_evaluate(const Op& op);

  /// `stops` has an entry for each value. It must cover the inputs, and the nodes that cannot be evaluated.
  Evaluator(const Graph& graph, std::vector<bool> stops, std::int64_t steps);

  float at(ValueId value, const Index& index, const Source& source);
  /// Row-major, for a value that depends on constants alone.
  std::vector<float> all(ValueId value);

  std::int64_t steps_left() const { return steps_; }

 private:
  class Rule;
  /// The quick way for a linear layer whose input is a constant, as DETR's first queries are.
  bool multiply_tables(const Node& node, std::vector<float>& numbers);
  float read(ValueId value, const Index& index, int depth);

  const Graph& graph_;
  std::vector<int> writers_;
  std::vector<bool> stops_;
  std::int64_t steps_;
  const Source* source_ = nullptr;
};

}  // namespace saccade::onnx
