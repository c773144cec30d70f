#include "runtime/engine/classifier.h"

#include <algorithm>
#include <cmath>

#include "runtime/engine/box_geometry.h"

namespace saccade::engine {
namespace {

/// The activation that is fused into an operation's end, where it can have one.
template <class Operation>
auto ends_in_sigmoid(const Operation& operation, int) -> decltype(operation.activation.kind, true) {
  return operation.activation.kind == hal::Activation::logistic;
}
template <class Operation>
bool ends_in_sigmoid(const Operation&, long) {
  return false;
}

}  // namespace

int classifier_classes(const Model& model) {
  const Graph& graph = model.graph;
  if (model.head || model.finish || graph.inputs.size() != 1 || graph.outputs.size() != 1) return 0;
  const Shape &input = graph.shape(graph.inputs[0]), &output = graph.shape(graph.outputs[0]);
  const std::int64_t count = element_count(output);
  const bool is_a_list = std::count(output.begin(), output.end(), count) == 1;
  return input.size() == 4 && is_a_list && count > 1 && count <= kMaxClasses ? static_cast<int>(count) : 0;
}

bool gives_probabilities(const Graph& graph) {
  const std::vector<int> writers = writers_of(graph);
  for (int writer = writers[graph.outputs[0]]; writer >= 0; writer = writers[graph.nodes[writer].inputs[0]]) {
    const Op& last = graph.nodes[writer].op;
    if (std::holds_alternative<op::Softmax>(last)) return true;
    if (!std::holds_alternative<op::Reshape>(last) && !std::holds_alternative<op::Transpose>(last))
      return std::visit([](const auto& operation) { return ends_in_sigmoid(operation, 0); }, last);
  }
  return false;
}

Result classify(const std::vector<float>& scores, bool probabilities, const std::vector<int>& classes,
                const hal::Region& region) {
  Result result;
  if (!std::all_of(scores.begin(), scores.end(), [](float score) { return std::isfinite(score); })) {
    result.status = Status::overflowed;
    return result;
  }
  const auto likeliest = std::max_element(scores.begin(), scores.end());
  Detection& best = result.detections.emplace_back(box_of(region));
  best.class_id = classes.empty() ? static_cast<int>(likeliest - scores.begin())
                                  : *std::max_element(classes.begin(), classes.end(),
                                                      [&](int a, int b) { return scores[a] < scores[b]; });
  best.score = scores[best.class_id];
  if (probabilities) return result;
  double sum = 0;
  for (const float score : scores) sum += std::exp(score - *likeliest);
  best.score = static_cast<float>(std::exp(best.score - *likeliest) / sum);
  return result;
}

}  // namespace saccade::engine
