#include "runtime/formats/onnx/head/undecoded.h"

#include <algorithm>

#include "base/log.h"
#include "runtime/graph/builder.h"

namespace saccade::onnx {
namespace {

constexpr int kAnchorsPerCell = 3;

template <class Op, class Test>
bool has_node(const Graph& graph, Test test) {
  return std::any_of(graph.nodes.begin(), graph.nodes.end(), [&](const Node& node) {
    return std::holds_alternative<Op>(node.op) && test(std::get<Op>(node.op));
  });
}

bool has_activation(const Graph& graph, hal::Activation::Kind kind) {
  return has_node<op::Unary>(graph, [&](const op::Unary& unary) { return unary.activation.kind == kind; });
}

struct PublishedAnchors {
  const char* family;
  std::vector<float> sizes;  ///< Widths and heights, from the finest level on.
};

PublishedAnchors published_anchors(const Graph& graph, std::size_t levels) {
  if (levels == 4) {
    return {"YOLOv5 and YOLOv7 with four levels",
            {19,  27,  44,  40,  38,  94,  96,  68,  86,  152, 180, 137,
             140, 301, 303, 264, 238, 542, 436, 615, 739, 380, 925, 792}};
  }
  // Only YOLOv7 halves its maps by 2x2 pooling, and its tiny form, which has leaky ReLUs, keeps YOLOv5's
  // anchors.
  const auto halves = [](const op::Pool& pool) {
    return pool.window.stride_x == 2 && pool.window.width == 2;
  };
  if (has_node<op::Pool>(graph, halves) && !has_activation(graph, hal::Activation::leaky))
    return {"YOLOv7", {12, 16, 19, 36, 40, 28, 36, 75, 76, 55, 72, 146, 142, 110, 192, 243, 459, 401}};
  return {"YOLOv5, YOLOv5-Lite and YOLOv7-tiny",
          {10, 13, 16, 30, 33, 23, 30, 61, 62, 45, 59, 119, 116, 90, 156, 198, 373, 326}};
}

void assume_anchors(const Model& model, std::vector<HeadLevel>& levels) {
  const Graph& graph = model.graph;
  std::sort(levels.begin(), levels.end(), [&](const HeadLevel& a, const HeadLevel& b) {
    return coding_of(graph, a).stride_x < coding_of(graph, b).stride_x;
  });
  const PublishedAnchors published = published_anchors(graph, levels.size());
  auto sizes = published.sizes.begin();
  for (HeadLevel& level : levels) {
    level.coding.boxes = hal::BoxCoding::grid_square;
    level.coding.box_logits = true;
    level.coding.xy_scale = 2;
    level.anchors.assign(sizes, sizes + 2 * kAnchorsPerCell);
    sizes += 2 * kAnchorsPerCell;
  }
  log::warn(
      "{}: the file holds no anchors, so those published for {} on COCO are used. If it was trained with "
      "others, export it with its grid, or give `anchors` in a card",
      model.path, published.family);
}

}  // namespace

std::vector<ValueId> with_maps_as_tables(Graph& graph, const std::vector<ValueId>& outputs) {
  const auto is_map = [&](ValueId value) {
    const Shape& shape = graph.shape(value);
    return shape.size() == 4 && shape[0] == 1 && shape[1] == graph.shape(outputs[0])[1] &&
           shape[1] % kAnchorsPerCell == 0 && shape[1] / kAnchorsPerCell > 5;
  };
  // Darknet's YOLOv3 and v4 have the very same maps, and decode them otherwise. They have no sigmoid
  // anywhere, whereas YOLOv5 and v7 have one on the maps or in every SiLU.
  const bool has_sigmoid =
      has_activation(graph, hal::Activation::logistic) || has_activation(graph, hal::Activation::silu);
  if (outputs.size() < 3 || outputs.size() > 4 || !has_sigmoid ||
      !std::all_of(outputs.begin(), outputs.end(), is_map))
    return outputs;

  GraphBuilder builder(graph);
  std::vector<ValueId> tables;
  for (const ValueId map : outputs) {
    const Shape shape = graph.shape(map);
    const std::string name = graph.values[map].name;
    const ValueId split = builder.reshape(
        name + "/anchors", map, {1, kAnchorsPerCell, shape[1] / kAnchorsPerCell, shape[2], shape[3]});
    tables.push_back(builder.add(name + "/table", op::Transpose{{0, 1, 3, 4, 2}}, {split}));
  }
  return tables;
}

void refuse_undecoded_boxes() {
  throw NoHead{
      "its boxes are not decoded, and the file lacks the anchors or priors to do it: export it with its "
      "decoding"};
}

void assume_coding(const Model& model, const Prediction& prediction, std::vector<HeadLevel>& levels) {
  const auto all = [&](int anchors, bool one_map) {
    return std::all_of(levels.begin(), levels.end(), [&](const HeadLevel& level) {
      return level.anchor_count == anchors && level.objectness &&
             (level.objectness->value == level.boxes.value) == one_map;
    });
  };
  // YOLOv5 and v7 take the sigmoid of all of a map's numbers, so their exports have it of all or of none.
  const bool is_whole_map = prediction.logits != prediction.box_sigmoids;
  if (is_whole_map && (levels.size() == 3 || levels.size() == 4) && all(kAnchorsPerCell, true))
    return assume_anchors(model, levels);
  if (prediction.logits || prediction.box_sigmoids || levels.empty() || !all(1, false))
    refuse_undecoded_boxes();
  for (HeadLevel& level : levels) {  // YOLOX's
    level.coding.boxes = hal::BoxCoding::grid_exp;
    level.anchors = {1, 1};
    level.anchors_in_cells = true;
  }
}

}  // namespace saccade::onnx
