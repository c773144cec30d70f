#include "runtime/graph/cell_alignment.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace saccade {
namespace {

constexpr int kRowAxis = 2, kColumnAxis = 3;

/// The distance between a node's output cells, in its input's; 0 where its output just covers its input.
double cell_step(const Op& op, int axis) {
  const auto along = [&](const hal::Window& window) {
    return axis == kRowAxis ? window.stride_y : window.stride_x;
  };
  if (const auto* conv = std::get_if<op::Conv>(&op)) return along(conv->window);
  if (const auto* pool = std::get_if<op::Pool>(&op)) return along(pool->window);
  if (const auto* deconv = std::get_if<op::Deconv>(&op)) return 1.0 / along(deconv->window);
  return std::holds_alternative<op::Pad>(op) ? 1 : 0;
}

/// For each value, its cells along `axis` times the input's pixels from one to the next.
std::vector<double> pixels_spanned(const Graph& graph, int axis) {
  const auto cells = [&](ValueId id) { return static_cast<double>(graph.shape(id)[axis]); };
  std::vector<double> spans(graph.values.size());
  spans[graph.inputs[0]] = cells(graph.inputs[0]);
  for (const Node& node : graph.nodes) {
    double span = 0;
    for (const ValueId input : node.inputs) span = std::max(span, spans[input]);
    const ValueId from = node.inputs[0];
    if (const double step = cell_step(node.op, axis); step != 0 && graph.shape(from).size() == 4)
      span = spans[from] * step * cells(node.outputs[0]) / cells(from);
    for (const ValueId output : node.outputs) spans[output] = span;
  }
  return spans;
}

/// The maps whose cells the head spreads evenly over the input.
std::vector<ValueId> spread_maps(const Head& head, int axis) {
  std::vector<ValueId> maps;
  for (const HeadLevel& level : head.levels) {
    if (level.strides == HeadLevel::Strides::grid && level.boxes.layout == HeadTensor::Layout::map)
      maps.push_back(level.boxes.value);
    for (const PriorBoxes& priors : level.priors)
      if ((axis == kRowAxis ? priors.step_y : priors.step_x) == 0) maps.push_back(priors.map);
  }
  return maps;
}

}  // namespace

std::string why_misplaced(const Graph& graph, const Head& head) {
  const Shape& input = graph.shape(graph.inputs[0]);
  for (const HeadLevel& level : head.levels)
    for (const PriorBoxes& priors : level.priors)
      if ((priors.image_width != 0 && priors.image_width != input[kColumnAxis]) ||
          (priors.image_height != 0 && priors.image_height != input[kRowAxis]))
        return fmt::format("its prior boxes are for a picture of {}x{}", priors.image_width,
                           priors.image_height);

  for (const int axis : {kColumnAxis, kRowAxis}) {
    const std::vector<double> spans = pixels_spanned(graph, axis);
    double stride = 0;
    bool tiled = true;
    for (const ValueId map : spread_maps(head, axis)) {
      stride = std::max(stride, spans[map] / static_cast<double>(graph.shape(map)[axis]));
      tiled = tiled && std::abs(spans[map] - static_cast<double>(input[axis])) < 0.5;
    }
    if (!tiled)
      return fmt::format("its head's cells, at a stride of {:.0f}, do not tile a {} of {}{}", stride,
                         axis == kRowAxis ? "height" : "width", input[axis],
                         head.levels[0].priors.empty() ? "" : ", and a PriorBox layer has no `step`");
  }
  return "";
}

}  // namespace saccade
