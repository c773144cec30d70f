// Experiments on the tail of a graph: the arithmetic between its last convolutions and its outputs.
//
// Exporters spell one decoding in many ways, so heads are not matched against patterns of operators. A probe
// puts chosen numbers into the last convolutions' maps, and sees which of them a result reads and what it is.
#pragma once

#include <functional>
#include <tuple>
#include <vector>

#include "runtime/formats/onnx/translate/evaluator.h"

namespace saccade::onnx {

/// A value seen as a row of numbers for each anchor.
struct Table {
  ValueId value = kNoValue;
  bool numbers_last = true;
  std::int64_t rows = 0, columns = 0;

  std::int64_t position(std::int64_t row, std::int64_t column) const {
    return numbers_last ? row * columns + column : column * rows + row;
  }
};

/// Both ways to see a value as a table, the one with more rows first.
std::vector<Table> tables_of(const Graph& graph, ValueId value);

/// One number of a map.
struct Cell {
  ValueId map = kNoValue;
  std::int64_t channel = 0, row = 0, column = 0;

  auto key() const { return std::tie(map, channel, row, column); }
  bool operator<(const Cell& other) const { return key() < other.key(); }
  bool operator==(const Cell& other) const { return key() == other.key(); }
};

/// Gives every cell of every map its number.
using Filling = std::function<float(const Cell&)>;
Filling uniform(float number);
/// Between -2 and 2, and unrelated from cell to cell.
float noise(const Cell& cell);

/// Its questions throw Evaluator::TooCostly where the tail does not start from maps, or is no mere decoding.
class Probe {
 public:
  /// It sees past the clips that write `saturations`.
  Probe(const Graph& graph, const std::vector<ValueId>& saturations);
  Probe(const Probe&) = delete;
  Probe& operator=(const Probe&) = delete;

  float number(const Table& table, std::int64_t row, std::int64_t column, const Filling& filling);
  /// The cells that some columns of a row depend on: in order, each once.
  std::vector<Cell> reads(const Table& table, std::int64_t row, std::int64_t first, std::int64_t count = 1);

  const Graph& graph() const { return graph_; }

 private:
  Graph graph_;
  Evaluator evaluator_;
};

/// Whether a number of a table is one cell's own number, that number's sigmoid, or always from 0 to 1.
bool is_copy(Probe& probe, const Table& table, std::int64_t column, std::int64_t row = 0);
bool is_sigmoid(Probe& probe, const Table& table, std::int64_t column, std::int64_t row = 0);
bool is_probability(Probe& probe, const Table& table, std::int64_t column, std::int64_t row = 0);

}  // namespace saccade::onnx
