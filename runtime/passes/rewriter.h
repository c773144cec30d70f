// What the transformer passes share: building a graph's nodes afresh, some of them in another form.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "runtime/graph/graph.h"

namespace saccade::passes {

/// Every old value keeps a writer, so a new form may read any of them. What is left unread is then dropped.
class Rewriter {
 public:
  /// Gives a value with the numbers of the node's output, in their order and of any shape; or kNoValue to
  /// keep the node.
  using Rule = std::function<ValueId(const Node&)>;

  explicit Rewriter(Graph& graph);
  /// Once. Returns whether any node was replaced.
  bool run(const Rule& rule);

  // Questions about the graph as it was. They pass kNoValue on.

  /// The writer, if it is of that kind.
  template <class Kind>
  const Node* writer(ValueId value) const {
    if (value == kNoValue || value >= static_cast<ValueId>(writers_.size()) || writers_[value] < 0)
      return nullptr;
    const Node& node = old_[writers_[value]];
    return std::holds_alternative<Kind>(node.op) ? &node : nullptr;
  }
  /// The same, for one with no activation.
  const Node* binary(ValueId value, hal::Binary::Kind kind) const;
  /// What the function was applied to.
  ValueId operand(ValueId value, hal::Unary::Kind kind) const;
  ValueId before_reshapes(ValueId value) const;
  bool has_one_reader(ValueId value) const { return readers_[value].size() == 1; }
  std::optional<float> scalar(ValueId value) const;

  /// Copies, since adding a value moves the others.
  Shape shape(ValueId value) const { return graph_.shape(value); }
  Floats numbers(ValueId value) const { return graph_.values[value].constant; }

  // New nodes, for a rule. They take the name of the one that it was given.

  ValueId add(Op op, std::vector<ValueId> inputs);
  ValueId constant(Shape dims, std::vector<float> numbers);
  ValueId reshape(ValueId value, const Shape& dims);
  ValueId transpose(ValueId value, std::vector<int> order);
  /// From rows of so many numbers to an image of one row, with a pixel for each; and back, as 1 x 1 x N x C.
  ValueId to_tokens(ValueId rows, std::int64_t channels);
  ValueId to_rows(ValueId tokens) { return transpose(tokens, {0, 2, 3, 1}); }

 private:
  Graph& graph_;
  std::vector<int> writers_;
  std::vector<std::vector<int>> readers_;
  std::vector<Node> old_;
  std::string name_;
};

/// A value as strides over the row-major numbers of another.
struct Derived {
  ValueId base;
  hal::View view;
};

/// What a slice, transpose or reshape makes of a view. Empty for other nodes, and where strides cannot say
/// it.
std::optional<hal::View> view_after(const Node& node, const hal::View& view, const Shape& output);

/// Whether the view has these strides, on the axes where that matters.
bool has_strides(const hal::View& view, const Shape& strides);

// The parts of `recognise_transformer`.
ValueId as_layer_norm(Rewriter& graph, const Node& node);
ValueId as_attention(Rewriter& graph, const Node& node);
ValueId as_deformable_attention(Rewriter& graph, const Node& node);
/// Moves a Gather of whole rows ahead of the layers that work on each row by itself.
void gather_early(Graph& graph);

}  // namespace saccade::passes
