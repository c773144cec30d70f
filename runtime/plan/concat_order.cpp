#include "runtime/plan/concat_order.h"

#include <algorithm>

#include "runtime/plan/storage.h"

namespace saccade::plan {
namespace {

/// Each trial lays out the whole graph again. Real networks need a handful.
constexpr int kMaxTrials = 32;

/// The numbers that concats copy, and the parts of those that do.
struct Copies {
  std::int64_t numbers = 0;
  std::vector<ValueId> parts;
};

Copies copies_of(const Graph& graph, const std::vector<ValueId>& head, const PlanOptions& options) {
  const Storage storage(graph, head, options);
  Copies copies;
  for (const Node& node : graph.nodes) {
    const std::int64_t numbers = is_channel_concat(graph, node) ? storage.copied(node) : 0;
    if (numbers == 0) continue;
    copies.numbers += numbers;
    copies.parts.insert(copies.parts.end(), node.inputs.begin(), node.inputs.end());
  }
  return copies;
}

bool order_is_free(const Graph& graph, ValueId value, const std::vector<int>& readers) {
  return std::find(graph.outputs.begin(), graph.outputs.end(), value) == graph.outputs.end() &&
         std::all_of(readers.begin(), readers.end(), [&](int reader) {
           const Node& node = graph.nodes[reader];
           const auto* conv = std::get_if<op::Conv>(&node.op);
           return conv != nullptr && conv->groups == 1 &&
                  (node.inputs.size() == 1 || node.inputs[1] != value);
         });
}

/// Moves the first `first` of every `channels` numbers behind the others. One number that stands for all
/// stays.
template <class Number>
void rotate_channels(std::vector<Number>& numbers, std::int64_t channels, std::int64_t first) {
  for (auto row = numbers.begin(); numbers.end() - row >= channels; row += channels)
    std::rotate(row, row + first, row + channels);
}

template <class Number>
void rotate_channels(std::shared_ptr<const std::vector<Number>>& shared, std::int64_t channels,
                     std::int64_t first) {
  if (!shared) return;
  std::vector<Number> numbers = *shared;
  rotate_channels(numbers, channels, first);
  shared = std::make_shared<const std::vector<Number>>(std::move(numbers));
}

/// Moves the first part to the end, and returns its channels. The readers' weights are left as they were.
std::int64_t rotate_parts(Graph& graph, Node& concat) {
  Value& whole = graph.values[concat.outputs[0]];
  const std::int64_t first = graph.shape(concat.inputs[0])[1];
  std::rotate(concat.inputs.begin(), concat.inputs.begin() + 1, concat.inputs.end());
  if (whole.quantisation) {
    rotate_channels(whole.quantisation->scale, whole.shape[1], first);
    rotate_channels(whole.quantisation->zero_point, whole.shape[1], first);
  }
  return first;
}

}  // namespace

void order_concats(Graph& graph, const std::vector<ValueId>& head, const PlanOptions& options) {
  const std::vector<std::vector<int>> readers = readers_of(graph);
  Copies best = copies_of(graph, head, options);
  int trials = 0;
  for (Node& node : graph.nodes) {
    const ValueId whole = node.outputs[0];
    const bool involved = std::find_first_of(node.inputs.begin(), node.inputs.end(), best.parts.begin(),
                                             best.parts.end()) != node.inputs.end();
    if (!involved || !is_channel_concat(graph, node) || !order_is_free(graph, whole, readers[whole]))
      continue;

    std::int64_t moved = 0;
    for (std::size_t turn = 1; turn <= node.inputs.size(); ++turn) {  // the last turn restores the order
      moved += rotate_parts(graph, node);
      if (turn == node.inputs.size() || ++trials > kMaxTrials) continue;
      Copies trial = copies_of(graph, head, options);
      if (trial.numbers >= best.numbers) continue;
      best = std::move(trial);
      for (const int reader : readers[whole]) {
        auto& conv = std::get<op::Conv>(graph.nodes[reader].op);
        rotate_channels(conv.weights, graph.shape(whole)[1], moved);
        if (conv.int8) rotate_channels(conv.int8->codes, graph.shape(whole)[1], moved);
      }
      break;
    }
  }
}

}  // namespace saccade::plan
