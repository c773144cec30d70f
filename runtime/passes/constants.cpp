// Constant folding. The reference backend does the arithmetic, so no operation is defined twice.
#include <algorithm>

#include "runtime/engine/engine.h"
#include "runtime/passes/editor.h"
#include "runtime/passes/passes.h"

namespace saccade::passes {
namespace {

/// Larger results are cheaper to compute on the device than to store.
constexpr std::int64_t kMaxFoldedElements = std::int64_t{1} << 24;

bool can_fold(const Graph& graph, const Node& node) {
  if (std::holds_alternative<op::Conv>(node.op) || std::holds_alternative<op::Deconv>(node.op)) return false;
  if (const auto* reshape = std::get_if<op::Reshape>(&node.op)) {
    const auto follows_input = [](std::int64_t dim) { return dim < op::Reshape::kRest; };
    if (std::any_of(reshape->dims.begin(), reshape->dims.end(), follows_input)) return false;
  }
  return element_count(graph.shape(node.outputs[0])) <= kMaxFoldedElements &&
         std::all_of(node.inputs.begin(), node.inputs.end(),
                     [&](ValueId value) { return graph.values[value].constant != nullptr; });
}

void evaluate(Graph& graph, const Node& node) {
  Model alone;
  alone.graph.nodes = {node};
  for (std::vector<ValueId>* ids : {&alone.graph.nodes[0].inputs, &alone.graph.nodes[0].outputs}) {
    for (ValueId& id : *ids) {
      alone.graph.values.push_back(graph.values[id]);
      id = static_cast<ValueId>(alone.graph.values.size()) - 1;
    }
  }
  alone.graph.outputs = alone.graph.nodes[0].outputs;
  engine::Engine engine(std::move(alone), engine::Target{hal::make_backend({"reference"})},
                        {engine::Task::infer});
  std::vector<FloatTensor> folded = std::move(engine.infer({}).front().tensors);
  for (std::size_t i = 0; i < node.outputs.size(); ++i)
    graph.values[node.outputs[i]].constant = share(std::move(folded[i].values));
}

}  // namespace

void fold_constants(Graph& graph) {
  Editor editor(graph);
  for (Node& node : graph.nodes) {
    if (!can_fold(graph, node)) continue;
    evaluate(graph, node);
    editor.remove(node);
  }
  editor.finish();
}

}  // namespace saccade::passes
