#include "runtime/formats/onnx/head/probe.h"

#include <algorithm>
#include <cmath>

namespace saccade::onnx {
namespace {

constexpr std::int64_t kSteps = std::int64_t{1} << 26;

/// Whether a node only scales, shifts or rectifies a map's channels, as belongs to the convolution before it.
bool finishes_convolution(const Graph& graph, const Node& node, const std::vector<bool>& maps) {
  if (const auto* unary = std::get_if<op::Unary>(&node.op))
    return maps[node.inputs[0]] && unary->kind == hal::Unary::Kind::activation &&
           unary->activation.kind <= hal::Activation::clip;
  if (!std::holds_alternative<op::Binary>(node.op)) return false;
  const bool map_first = maps[node.inputs[0]];
  const ValueId map = node.inputs[map_first ? 0 : 1];
  const Value& other = graph.values[node.inputs[map_first ? 1 : 0]];
  return maps[map] && other.constant && graph.shape(map) == graph.shape(node.outputs[0]) &&
         (other.constant->size() == 1 ||
          (other.shape.size() >= 3 && other.shape.back() * other.shape.rbegin()[1] == 1));
}

/// The values at which the tail starts. A convolution of a softmax is not one: it takes the mean of bins.
std::vector<bool> find_maps(const Graph& graph) {
  std::vector<bool> maps(graph.values.size()), softmaxed(graph.values.size());
  for (const ValueId input : graph.inputs) maps[input] = true;
  for (const Node& node : graph.nodes) {
    const bool moves =
        std::holds_alternative<op::Transpose>(node.op) || std::holds_alternative<op::Reshape>(node.op);
    softmaxed[node.outputs[0]] =
        std::holds_alternative<op::Softmax>(node.op) || (moves && softmaxed[node.inputs[0]]);
    const bool convolves = std::holds_alternative<op::Conv>(node.op) && !softmaxed[node.inputs[0]];
    for (const ValueId output : node.outputs)
      maps[output] =
          convolves || !Evaluator::can_evaluate(node.op) || finishes_convolution(graph, node, maps);
  }
  return maps;
}

Graph without(Graph graph, const std::vector<ValueId>& saturations) {
  const std::vector<int> writers = writers_of(graph);
  for (const ValueId value : saturations) graph.nodes[writers[value]].op = op::Unary();
  return graph;
}

bool is_function_of_cell(Probe& probe, const Table& table, std::int64_t row, std::int64_t column,
                         float (*function)(float)) {
  const std::vector<Cell> cells = probe.reads(table, row, column);
  const auto steep = [](const Cell& cell) { return 3 * noise(cell); };
  const auto holds = [&](const Filling& filling) {
    return std::abs(probe.number(table, row, column, filling) - function(filling(cells[0]))) < 1e-6F;
  };
  return cells.size() == 1 && holds(steep) && holds(uniform(-5));
}

}  // namespace

std::vector<Table> tables_of(const Graph& graph, ValueId value) {
  const Shape& shape = graph.shape(value);
  if (shape.size() < 2) return {};
  const std::int64_t last = shape.back(), rest = element_count(shape) / last;
  std::vector<Table> tables{{value, true, rest, last}, {value, false, last, rest}};
  if (last > rest) std::swap(tables[0], tables[1]);
  return tables;
}

Filling uniform(float number) {
  return [number](const Cell&) { return number; };
}

float noise(const Cell& cell) {
  std::uint64_t bits = 0;
  for (const std::int64_t part : {std::int64_t{cell.map}, cell.channel, cell.row, cell.column}) {
    bits = (bits + static_cast<std::uint64_t>(part) + 1) * 0x9E3779B97F4A7C15U;
    bits ^= bits >> 29;
  }
  return static_cast<float>(bits >> 48) / 16384.F - 2;
}

Probe::Probe(const Graph& graph, const std::vector<ValueId>& saturations)
    : graph_(without(graph, saturations)), evaluator_(graph_, find_maps(graph_), kSteps) {}

float Probe::number(const Table& table, std::int64_t row, std::int64_t column, const Filling& filling) {
  const Index index = unravel(table.position(row, column), graph_.shape(table.value));
  return evaluator_.at(table.value, index, [&](ValueId map, const Index& at) {
    if (graph_.shape(map).size() != 4) throw Evaluator::TooCostly();
    return filling({map, at[1], at[2], at[3]});
  });
}

std::vector<Cell> Probe::reads(const Table& table, std::int64_t row, std::int64_t first, std::int64_t count) {
  constexpr std::size_t kMostReads = 1 << 18;
  std::vector<Cell> cells;
  for (std::int64_t column = first; column < first + count; ++column) {
    number(table, row, column, [&](const Cell& cell) {
      if (cells.size() == kMostReads) throw Evaluator::TooCostly();
      cells.push_back(cell);
      return 0.F;
    });
  }
  std::sort(cells.begin(), cells.end());
  cells.erase(std::unique(cells.begin(), cells.end()), cells.end());
  return cells;
}

bool is_copy(Probe& probe, const Table& table, std::int64_t column, std::int64_t row) {
  return is_function_of_cell(probe, table, row, column, [](float x) { return x; });
}

bool is_sigmoid(Probe& probe, const Table& table, std::int64_t column, std::int64_t row) {
  return is_function_of_cell(probe, table, row, column, [](float x) { return hal::sigmoid(x); });
}

bool is_probability(Probe& probe, const Table& table, std::int64_t column, std::int64_t row) {
  const auto within = [&](const Filling& filling) {
    const float number = probe.number(table, row, column, filling);
    return number >= 0 && number <= 1.001F;
  };
  return within(uniform(9)) && within(uniform(-9)) && within(noise);
}

}  // namespace saccade::onnx
