#include "runtime/graph/graph.h"

#include <algorithm>

namespace saccade {

const char* op_name(const Op& op) {
  return std::visit([](const auto& kind) { return kind.kName; }, op);
}

Floats share(std::vector<float> numbers) {
  return std::make_shared<const std::vector<float>>(std::move(numbers));
}

ValueId find_value(const Graph& graph, const std::string& name) {
  ValueId id = static_cast<ValueId>(graph.values.size()) - 1;
  while (id != kNoValue && graph.values[id].name != name) --id;
  return id;
}

bool keeps_channels(const Graph& graph, const Node& node) {
  const Shape &from = graph.shape(node.inputs[0]), &to = graph.shape(node.outputs[0]);
  return is_any<op::Reshape>(node.op) && from.size() == 4 && to.size() == 4 && from[0] == to[0] &&
         from[1] == to[1];
}

void remove_dead_nodes(Graph& graph) {
  std::vector<bool> needed(graph.values.size());
  for (const ValueId value : graph.outputs) needed[value] = true;
  std::vector<Node> live;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (std::none_of(node->outputs.begin(), node->outputs.end(),
                     [&](ValueId value) { return needed[value]; }))
      continue;
    for (const ValueId value : node->inputs) needed[value] = true;
    live.push_back(std::move(*node));
  }
  std::reverse(live.begin(), live.end());
  graph.nodes = std::move(live);
}

std::vector<int> writers_of(const Graph& graph) {
  std::vector<int> writers(graph.values.size(), -1);
  for (std::size_t i = 0; i < graph.nodes.size(); ++i) {
    for (const ValueId value : graph.nodes[i].outputs) writers[value] = static_cast<int>(i);
  }
  return writers;
}

std::vector<std::vector<int>> readers_of(const Graph& graph) {
  std::vector<std::vector<int>> readers(graph.values.size());
  for (std::size_t i = 0; i < graph.nodes.size(); ++i) {
    for (const ValueId value : graph.nodes[i].inputs) readers[value].push_back(static_cast<int>(i));
  }
  return readers;
}

}  // namespace saccade
