// RT-DETR works out a box for every cell of its maps, and then keeps a few hundred. Here they are picked
// first.
#include <map>
#include <utility>

#include "runtime/passes/rewriter.h"

namespace saccade::passes {
namespace {

class RowPicker {
 public:
  explicit RowPicker(Rewriter& graph) : graph_(graph) {}

  ValueId operator()(const Node& node) {
    const auto* gather = std::get_if<op::Gather>(&node.op);
    const Node* expand = gather != nullptr ? graph_.writer<op::Expand>(node.inputs[1]) : nullptr;
    if (expand == nullptr) return kNoValue;
    const Shape from = graph_.shape(node.inputs[0]), to = graph_.shape(node.outputs[0]);
    if (from.size() != 3 || from[0] != 1 || gather->axis != 1 || to[1] >= from[1] || to[2] != from[2] ||
        graph_.shape(expand->inputs[0]) != Shape{1, to[1], 1})
      return kNoValue;
    column_ = expand->inputs[0];
    return picked(node.inputs[0], 0);
  }

 private:
  static constexpr int kMostSteps = 32;

  /// The rows that `column_` names, of a value that has a row for each cell, or one for all.
  ValueId picked(ValueId value, int steps) {
    const Shape shape = graph_.shape(value);
    if (shape.size() < 2 || shape[shape.size() - 2] == 1) return value;
    const auto key = std::pair(value, graph_.before_reshapes(column_));
    if (picked_.count(key) != 0) return picked_.at(key);

    const Node* node = graph_.writer<op::MatMul>(value);
    if (node == nullptr) node = graph_.writer<op::Unary>(value);
    if (node == nullptr) node = graph_.writer<op::Binary>(value);
    if (node != nullptr && graph_.has_one_reader(value) && steps < kMostSteps) {
      std::vector<ValueId> inputs = node->inputs;
      const std::size_t with_rows = is_any<op::MatMul>(node->op) ? 1 : inputs.size();
      for (std::size_t i = 0; i < with_rows; ++i) inputs[i] = picked(inputs[i], steps + 1);
      return picked_[key] = graph_.add(node->op, inputs);
    }
    const ValueId table = graph_.reshape(value, {1, shape[shape.size() - 2], shape.back()});
    return picked_[key] =
               graph_.add(op::Gather{1}, {table, graph_.add(op::Expand{{1, 1, shape.back()}}, {column_})});
  }

  Rewriter& graph_;
  ValueId column_ = kNoValue;
  std::map<std::pair<ValueId, ValueId>, ValueId> picked_;
};

}  // namespace

void gather_early(Graph& graph) {
  Rewriter rewriter(graph);
  rewriter.run(RowPicker(rewriter));
}

}  // namespace saccade::passes
