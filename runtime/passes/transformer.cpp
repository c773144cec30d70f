// Turns a transformer's tables into images of one row, so that the passes, the quantiser and the kernels of
// convolutional networks serve it too.
//
// Each layer is first replaced by itself, between transposes. A second sweep then follows every table back to
// the image that it is a view of, and does the work between layers on that image, which leaves the transposes
// unread.
#include <algorithm>
#include <map>
#include <tuple>

#include "runtime/graph/builder.h"
#include "runtime/passes/passes.h"
#include "runtime/passes/rewriter.h"
#include "runtime/plan/views.h"

namespace saccade::passes {
namespace {

/// One column is no layer, but a weighted sum such as the mean of a box's bins, which must stay exact.
ValueId as_convolution(Rewriter& graph, const Node& node) {
  if (!std::holds_alternative<op::MatMul>(node.op)) return kNoValue;
  const Floats matrix = graph.numbers(node.inputs[1]);
  const Shape shape = graph.shape(node.inputs[1]);
  const std::int64_t inputs = shape[shape.size() - 2], outputs = shape.back();
  if (!matrix || element_count(shape) != inputs * outputs || outputs == 1) return kNoValue;
  op::Conv conv;
  conv.filters = static_cast<int>(outputs);
  conv.weights = channels_last(matrix->data(), 1, inputs, outputs);
  conv.bias.resize(outputs);
  return graph.to_rows(graph.add(std::move(conv), {graph.to_tokens(node.inputs[0], inputs)}));
}

class TokenKeeper {
 public:
  explicit TokenKeeper(Rewriter& graph) : graph_(graph) {}

  ValueId operator()(const Node& node) {
    const ValueId output = node.outputs[0];
    if (const std::optional<Derived> from = derivation(node.inputs[0])) {
      if (const auto view = view_after(node, from->view, graph_.shape(output))) {
        derived_[output] = {from->base, *view};
        return std::holds_alternative<op::Slice>(node.op) ? kNoValue : as_image(output);
      }
    }
    const ValueId tokens = on_tokens(node);
    if (tokens == kNoValue) return kNoValue;
    derived_[output] = {tokens, plan::views::dense(graph_.shape(output))};
    return graph_.to_rows(tokens);
  }

 private:
  static bool is_image(const Shape& shape) { return shape.size() == 4 && shape[0] == 1; }

  /// The view is over the image's numbers with their channels last. Any other image is its own base.
  std::optional<Derived> derivation(ValueId value) const {
    if (const auto found = derived_.find(value); found != derived_.end()) return found->second;
    const Shape shape = graph_.shape(value);
    if (!is_image(shape) || graph_.numbers(value)) return {};
    return Derived{value, plan::views::channels_last(plan::views::dense(shape), shape[1])};
  }

  /// The base's tokens and channels that a view's rows are, if they are a block of them.
  ValueId block(const Derived& rows) {
    const Shape whole = graph_.shape(rows.base);
    const std::int64_t channels = rows.view.dims.back(), count = element_count(rows.view.dims) / channels;
    const std::int64_t token = rows.view.offset / whole[1], channel = rows.view.offset % whole[1];
    const std::optional<hal::View> table = plan::views::reshape(rows.view, {count, channels});
    if (!table || !has_strides(*table, {whole[1], 1}) || channel + channels > whole[1]) return kNoValue;
    const std::int64_t all = whole[2] * whole[3];
    const auto key = std::tuple(rows.base, rows.view.offset, count, channels);
    if (blocks_.count(key) == 0) {
      op::Slice slice;
      if (channels != whole[1]) slice.ranges.push_back({1, channel, channel + channels});
      if (count != all) slice.ranges.push_back({3, token, token + count});
      const ValueId tokens =
          slice.ranges.empty() ? graph_.reshape(rows.base, {1, whole[1], 1, all})
                               : graph_.add(slice, {block({rows.base, plan::views::dense({all, whole[1]})})});
      blocks_[key] = tokens;
    }
    return blocks_[key];
  }

  /// For a view that has come back to being an image.
  ValueId as_image(ValueId value) {
    const Derived& image = derived_.at(value);
    if (!is_image(image.view.dims)) return kNoValue;
    return block({image.base, plan::views::transpose(image.view, {0, 2, 3, 1}).value()});
  }

  ValueId known_tokens(ValueId rows) {
    const auto found = derived_.find(rows);
    return found == derived_.end() ? kNoValue : block(found->second);
  }

  ValueId tokens_of(ValueId rows) {
    const ValueId known = known_tokens(rows);
    const Shape shape = graph_.shape(rows);
    return known != kNoValue ? known : graph_.to_tokens(rows, shape.empty() ? 1 : shape.back());
  }

  /// The node's work on images, where one of its inputs already is one.
  ValueId on_tokens(const Node& node) {
    const Shape shape = graph_.shape(node.outputs[0]);
    const std::optional<Op> op = shape.size() < 2 ? std::nullopt : form_for_tokens(node, shape);
    const auto is_known = [&](ValueId input) { return known_tokens(input) != kNoValue; };
    if (!op || std::none_of(node.inputs.begin(), node.inputs.end(), is_known)) return kNoValue;
    std::vector<ValueId> inputs;
    for (const ValueId input : node.inputs) inputs.push_back(tokens_of(input));
    return graph_.add(*op, inputs);
  }

  std::optional<Op> form_for_tokens(const Node& node, const Shape& shape) const {
    const auto rows_in = [](const Shape& dims) {
      return dims.empty() ? 1 : element_count(dims) / dims.back();
    };
    const int last = static_cast<int>(shape.size()) - 1;
    const auto counts_rows = [&](int axis) {
      return axis < last && std::all_of(node.inputs.begin(), node.inputs.end(), [&](ValueId input) {
               return graph_.shape(input)[axis] == rows_in(graph_.shape(input));
             });
    };
    if (const auto* concat = std::get_if<op::Concat>(&node.op)) {
      if (concat->axis == last) return op::Concat{1};
      if (counts_rows(concat->axis)) return op::Concat{3};
    } else if (const auto* gather = std::get_if<op::Gather>(&node.op)) {
      if (counts_rows(gather->axis)) return op::Gather{3};
    } else if (std::holds_alternative<op::Unary>(node.op) || std::holds_alternative<op::Binary>(node.op)) {
      const auto fits = [&](ValueId input) {
        const std::int64_t rows = rows_in(graph_.shape(input));
        return rows == 1 || rows == rows_in(shape);
      };
      if (std::all_of(node.inputs.begin(), node.inputs.end(), fits)) return node.op;
    }
    return {};
  }

  Rewriter& graph_;
  std::map<ValueId, Derived> derived_;
  std::map<std::tuple<ValueId, std::int64_t, std::int64_t, std::int64_t>, ValueId> blocks_;
};

}  // namespace

void recognise_transformer(Graph& graph) {
  const auto sweep = [&](ValueId (*rule)(Rewriter&, const Node&)) {
    Rewriter rewriter(graph);
    return rewriter.run([&](const Node& node) { return rule(rewriter, node); });
  };
  bool found = false;
  for (const auto rule : {as_layer_norm, as_attention, as_deformable_attention}) found = sweep(rule) || found;
  if (!found) return;
  gather_early(graph);
  sweep(as_convolution);
  Rewriter rewriter(graph);
  rewriter.run(TokenKeeper(rewriter));
  fold_constants(graph);
  remove_identities(graph);
}

}  // namespace saccade::passes
