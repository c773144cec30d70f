// Convolutions that read the same input become one, which reads it once and fills more of a GPU.
#include <algorithm>

#include "base/join.h"
#include "runtime/passes/editor.h"
#include "runtime/passes/passes.h"

namespace saccade::passes {
namespace {

const op::Conv& conv_of(const Node* node) { return std::get<op::Conv>(node->op); }

bool can_merge(const Graph& graph, const Editor& editor, const Node& node,
               const std::vector<std::string>& apart) {
  const auto* conv = std::get_if<op::Conv>(&node.op);
  // Aligned parts stay views of the whole. Outputs are stored in another type, and published scales are the
  // author's choice for one tensor.
  return conv != nullptr && node.inputs.size() == 1 && conv->groups == 1 && !conv->binary && !conv->int8 &&
         conv->filters % hal::kChannelAlignment == 0 && !editor.is_output(node.outputs[0]) &&
         !graph.values[node.outputs[0]].published && std::count(apart.begin(), apart.end(), node.name) == 0;
}

bool are_alike(const op::Conv& a, const op::Conv& b) {
  return a.window == b.window && a.activation == b.activation && a.border.rule == b.border.rule &&
         a.border.pad_bottom == b.border.pad_bottom && a.border.pad_right == b.border.pad_right &&
         a.published_input_multiplier == b.published_input_multiplier && !a.weights == !b.weights;
}

/// Where a part must lie in the merged tensor for a concat that reads it to overlap that tensor, not copy it.
enum class Place { first, anywhere, last, nowhere };

Place place_of(const Graph& graph, const std::vector<int>& readers, ValueId value) {
  Place place = Place::anywhere;
  for (const int reader : readers) {
    const Node& node = graph.nodes[reader];
    if (!std::holds_alternative<op::Concat>(node.op)) continue;
    if (place != Place::anywhere) return Place::nowhere;
    place = node.inputs.back() == value    ? Place::first
            : node.inputs.front() == value ? Place::last
                                           : Place::nowhere;
  }
  return place;
}

void merge(Editor& editor, const Graph& graph, const std::vector<Node*>& parts) {
  const Node& first = **std::min_element(parts.begin(), parts.end());
  op::Conv merged = conv_of(&first);
  merged.bias.clear();
  std::vector<float> weights;
  std::vector<std::string> names;
  for (const Node* part : parts) {
    const op::Conv& conv = conv_of(part);
    if (conv.weights) weights.insert(weights.end(), conv.weights->begin(), conv.weights->end());
    merged.bias.insert(merged.bias.end(), conv.bias.begin(), conv.bias.end());
    names.push_back(part->name);
  }
  const std::string name = join(names, "+");
  merged.filters = static_cast<int>(merged.bias.size());
  if (merged.weights) merged.weights = share(std::move(weights));
  Shape shape = graph.shape(first.outputs[0]);
  shape[1] = merged.filters;
  const ValueId whole = editor.add_value(name, shape);
  editor.insert_before(first, {name, first.inputs, {whole}, std::move(merged)});
  std::int64_t start = 0;
  for (Node* part : parts) {
    const std::int64_t end = start + conv_of(part).filters;
    editor.insert_before(first, {part->name + "/part", {whole}, part->outputs, op::Slice{{{1, start, end}}}});
    editor.remove(*part);
    start = end;
  }
}

}  // namespace

void merge_siblings(Graph& graph, const std::vector<std::string>& apart) {
  constexpr std::size_t kMaxParts = 8;
  const std::vector<std::vector<int>> readers = readers_of(graph);
  const auto place = [&](const Node* node) {
    return place_of(graph, readers[node->outputs[0]], node->outputs[0]);
  };
  Editor editor(graph);
  std::vector<std::vector<Node*>> families;
  for (const std::vector<int>& siblings : readers) {
    const std::size_t first_family = families.size();
    for (const int index : siblings) {
      Node* node = &graph.nodes[index];
      if (!can_merge(graph, editor, *node, apart) || place(node) == Place::nowhere) continue;
      const auto joins = [&](const std::vector<Node*>& family) {
        // One part at most may lie in a concat: two would have to be in two places.
        const auto is_placed = [&](const Node* member) { return place(member) != Place::anywhere; };
        return family.size() < kMaxParts && are_alike(conv_of(family[0]), conv_of(node)) &&
               (!is_placed(node) || std::none_of(family.begin(), family.end(), is_placed));
      };
      const auto family =
          std::find_if(families.begin() + static_cast<std::ptrdiff_t>(first_family), families.end(), joins);
      (family == families.end() ? families.emplace_back() : *family).push_back(node);
    }
  }
  for (std::vector<Node*>& family : families) {
    std::stable_sort(family.begin(), family.end(),
                     [&](const Node* a, const Node* b) { return place(a) < place(b); });
  }
  for (const std::vector<Node*>& family : families) {
    if (family.size() > 1) merge(editor, graph, family);
  }
  editor.finish();
}

}  // namespace saccade::passes
