#include "runtime/engine/input_size.h"

#include <algorithm>
#include <cmath>

#include "hal/frames/layout.h"

namespace saccade::engine {

Size input_size_of(const Model& model) {
  const Graph& graph = model.graph;
  if (graph.inputs.empty() || graph.shape(graph.inputs[0]).size() != 4) return {};
  const auto [height, width] = input_size(graph);
  return {static_cast<int>(width), static_cast<int>(height)};
}

hal::Placement placement_of(Size picture, Size input, hal::Preprocess::Fit fit) {
  return hal::frames::place(hal::Region{0, 0, picture.width, picture.height}, input.width, input.height, fit);
}

int largest_stride(const Graph& graph) {
  const Shape& input = graph.shape(graph.inputs[0]);
  long most_halvings = 0;
  for (const Node& node : graph.nodes) {
    if (!std::holds_alternative<op::Conv>(node.op)) continue;
    const Shape& map = graph.shape(node.outputs[0]);
    const auto halvings = [&](int axis) {
      return std::lround(std::log2(static_cast<double>(input[axis]) / static_cast<double>(map[axis])));
    };
    // What follows global pooling, or a reshape in the head, is no map of the picture.
    if (map[2] * map[3] > 1 && halvings(2) == halvings(3))
      most_halvings = std::max(most_halvings, halvings(2));
  }
  return 1 << most_halvings;
}

Size trimmed_size(Size picture, Size input, hal::Preprocess::Fit fit, int stride) {
  const int step = fit == hal::Preprocess::Fit::letterbox ? 2 * stride : stride;
  const hal::Placement whole = placement_of(picture, input, fit);
  Size size{input.width - (input.width - whole.width) / step * step,
            input.height - (input.height - whole.height) / step * step};
  // A side that was rounded down to fill its input exactly would now set a smaller scale.
  const hal::Placement trimmed = placement_of(picture, size, fit);
  if (trimmed.width != whole.width || trimmed.height != whole.height)
    size = {std::min(size.width + step, input.width), std::min(size.height + step, input.height)};
  return size;
}

}  // namespace saccade::engine
