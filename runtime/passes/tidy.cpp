// The passes that only remove things, and the order of them all.
#include <algorithm>
#include <numeric>

#include "runtime/passes/editor.h"
#include "runtime/passes/passes.h"

namespace saccade::passes {
namespace {

bool is_whole(const op::Slice::Range& range, const Shape& shape) {
  // A range that happens to cover the rows at this size might not at another.
  const std::int64_t size = range.axis < 2 ? shape[range.axis] : kMaxElements;
  return range.start == 0 && range.step == 1 && range.end >= size;
}

bool is_identity(const Graph& graph, const Node& node) {
  const Shape& in = graph.shape(node.inputs[0]);
  if (in != graph.shape(node.outputs[0])) return false;
  if (const auto* unary = std::get_if<op::Unary>(&node.op)) {
    return unary->kind == hal::Unary::Kind::affine ? unary->alpha == 1 && unary->beta == 0
                                                   : unary->kind == hal::Unary::Kind::activation &&
                                                         unary->activation.kind == hal::Activation::identity;
  }
  if (const auto* slice = std::get_if<op::Slice>(&node.op)) {
    return std::all_of(slice->ranges.begin(), slice->ranges.end(),
                       [&](const op::Slice::Range& range) { return is_whole(range, in); });
  }
  if (const auto* transpose = std::get_if<op::Transpose>(&node.op)) {
    return std::is_sorted(transpose->order.begin(), transpose->order.end());
  }
  return std::holds_alternative<op::Reshape>(node.op) || std::holds_alternative<op::Concat>(node.op) ||
         std::holds_alternative<op::Pad>(node.op);
}

void join_reshapes(Editor& editor, const Graph& graph, Node& node) {
  auto* reshape = std::get_if<op::Reshape>(&node.op);
  const Node* first = editor.writer_as<op::Reshape>(node.inputs[0]);
  if (reshape == nullptr || first == nullptr) return;
  Shape& dims = reshape->dims;
  if (!dims.empty() && dims[0] == op::Reshape::kKeep && graph.shape(node.inputs[0])[0] == 1) dims[0] = 1;
  if (std::count(dims.begin(), dims.end(), op::Reshape::kKeep) == 0) editor.set_inputs(node, first->inputs);
}

}  // namespace

void remove_identities(Graph& graph) {
  std::vector<ValueId> same_as(graph.values.size());
  std::iota(same_as.begin(), same_as.end(), 0);
  Editor editor(graph);
  for (Node& node : graph.nodes) {
    std::vector<ValueId> inputs = node.inputs;
    for (ValueId& input : inputs) input = same_as[input];
    editor.set_inputs(node, inputs);
    join_reshapes(editor, graph, node);
    if (editor.is_output(node.outputs[0]) || !is_identity(graph, node)) continue;
    Value& kept = graph.values[node.inputs[0]];
    if (!kept.published) kept.published = graph.values[node.outputs[0]].published;
    same_as[node.outputs[0]] = node.inputs[0];
    editor.remove(node);
  }
  editor.finish();
  remove_dead_nodes(graph);
}

void compact(Model& model) {
  Graph& graph = model.graph;
  std::vector<ValueId> renumbered(graph.values.size(), kNoValue);
  std::vector<Value> values;
  const auto renumber = [&](ValueId& id) {
    if (renumbered[id] == kNoValue) {
      renumbered[id] = static_cast<ValueId>(values.size());
      values.push_back(std::move(graph.values[id]));
    }
    id = renumbered[id];
  };
  std::for_each(graph.inputs.begin(), graph.inputs.end(), renumber);
  for (Node& node : graph.nodes) {
    std::for_each(node.inputs.begin(), node.inputs.end(), renumber);
    std::for_each(node.outputs.begin(), node.outputs.end(), renumber);
  }
  std::for_each(graph.outputs.begin(), graph.outputs.end(), renumber);
  if (model.head) {
    for (ValueId* slot : value_slots(*model.head)) renumber(*slot);
  }
  graph.values = std::move(values);
}

void optimise(Model& model) {
  Graph& graph = model.graph;
  remove_dead_nodes(graph);
  fold_constants(graph);
  remove_identities(graph);
  recognise_activations(graph);
  if (!model.why_fixed_size.empty()) recognise_transformer(graph);
  convolve_products(graph);
  fuse(graph, model.hints.float_layers);
  remove_identities(graph);  // between one fully connected layer and the next
  absorb_focus(graph);
  cascade_pools(graph);
  merge_siblings(graph, model.hints.float_layers);
  compact(model);
  infer_shapes(graph);
}

}  // namespace saccade::passes
