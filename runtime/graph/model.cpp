#include "runtime/graph/model.h"

#include <fmt/core.h>

#include "base/input_file.h"
#include "base/log.h"
#include "runtime/graph/cell_alignment.h"

namespace saccade {
namespace {

std::string size_refusal(const Model& model, std::int64_t width, std::int64_t height) {
  return fmt::format("{} cannot run at {}x{}", model.path, width, height);
}

}  // namespace

void check_shapes(Graph& graph, const std::optional<Head>& head) {
  infer_shapes(graph);
  if (head) check_head(graph, *head);
}

std::array<std::int64_t, 2> input_size(const Graph& graph) {
  const Shape& input = graph.shape(graph.inputs[0]);
  return {input[2], input[3]};
}

/// An SSD is let through, as Caffe lets it: its priors drift
/// at its own size too, and few other sizes would be left.
void refuse_misplaced_boxes(const Model& model, const Graph& graph) {
  if (!model.own_size || input_size(graph) == model.own_size) return;
  const auto [height, width] = input_size(graph);
  const std::string why = why_misplaced(graph, *model.head);
  if (why.empty()) return;
  if (model.head->levels[0].priors.empty())
    throw InputError(
        fmt::format("{}: {}, so boxes would be misplaced", size_refusal(model, width, height), why));
  log::warn("{} at {}x{}: {}, so boxes may be misplaced", model.path, width, height, why);
}

void set_input_size(Model& model, int width, int height) {
  const std::string refusal = size_refusal(model, width, height);
  if (model.graph.inputs.empty() || model.graph.shape(model.graph.inputs[0]).size() != 4) {
    throw InputError(refusal + ": its input is not an image");
  }
  const Shape& present = model.graph.shape(model.graph.inputs[0]);
  if (present[2] == height && present[3] == width) return;
  if (!model.why_fixed_size.empty()) throw InputError(refusal + ": " + model.why_fixed_size);
  Graph graph = model.graph;
  graph.values[graph.inputs[0]].shape = {present[0], present[1], height, width};
  in_file(refusal, [&] { check_shapes(graph, model.head); });
  refuse_misplaced_boxes(model, graph);
  model.graph = std::move(graph);
}

}  // namespace saccade
