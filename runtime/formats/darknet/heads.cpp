#include "runtime/formats/darknet/heads.h"

#include <fmt/core.h>

#include <numeric>

#include "runtime/graph/builder.h"

namespace saccade::darknet {
namespace {

std::vector<float> masked_anchors(const Section& section) {
  const int total = section.count("num", 1);
  std::vector<float> all = section.numbers("anchors");
  if (total > kMaxClasses) throw InputError(fmt::format("num={} is too many anchors", total));
  if (all.empty()) all.resize(2 * static_cast<std::size_t>(total), 0.5F);
  std::vector<int> mask = section.type() == "region" ? std::vector<int>() : section.integers("mask");
  if (mask.empty()) {
    mask.resize(total);
    std::iota(mask.begin(), mask.end(), 0);
  }
  std::vector<float> anchors;
  for (const int index : mask) {
    if (index < 0 || index >= total)
      throw InputError(fmt::format("its mask has {}, but num={}", index, total));
    // Darknet would use half a pixel, and find nothing.
    if (static_cast<std::size_t>(index) >= all.size() / 2)
      throw InputError(
          fmt::format("anchors= has {} numbers, but num={} calls for {}", all.size(), total, 2 * total));
    const auto first = all.begin() + 2 * static_cast<std::ptrdiff_t>(index);
    anchors.insert(anchors.end(), first, first + 2);
  }
  return anchors;
}

/// With `new_coords` the layer before applies the logistic function. Decoding does that more cheaply, and
/// INT8 keeps more of a logit, so this returns the value before it.
ValueId before_logistic(const Graph& graph, ValueId x) {
  if (graph.nodes.empty() || graph.nodes.back().outputs[0] != x) return x;
  const auto* unary = std::get_if<op::Unary>(&graph.nodes.back().op);
  const bool logistic = unary != nullptr && unary->activation.kind == hal::Activation::logistic;
  return logistic ? graph.nodes.back().inputs[0] : x;
}

HeadLevel head_level(const Section& section, const Graph& graph, ValueId x, int classes) {
  HeadLevel level;
  level.anchors = masked_anchors(section);
  level.anchor_count = static_cast<int>(level.anchors.size() / 2);
  level.anchors_in_cells = section.type() == "region";
  const int box_numbers = section.type() == "Gaussian_yolo" ? 8 : 4;
  const int step = box_numbers + 1 + classes;
  if (const std::int64_t needed = std::int64_t{level.anchor_count} * step; graph.shape(x)[1] != needed) {
    throw InputError(
        fmt::format("{} anchors and classes={} need filters={} in the layer before, which has {}",
                    level.anchor_count, classes, needed, graph.shape(x)[1]));
  }
  const bool new_coords = section.flag("new_coords");
  const ValueId map = new_coords ? before_logistic(graph, x) : x;
  hal::Coding& coding = level.coding;
  coding.boxes = new_coords ? hal::BoxCoding::grid_square : hal::BoxCoding::grid_exp;
  coding.box_logits = !new_coords || map != x;
  coding.xy_scale = section.number("scale_x_y", 1);
  coding.scores = coding.objectness =
      coding.box_logits ? hal::ScoreFunction::logistic : hal::ScoreFunction::none;
  if (section.type() == "region") {
    coding.scores = section.flag("softmax") ? hal::ScoreFunction::softmax : hal::ScoreFunction::none;
  }
  level.boxes = {map, HeadTensor::Layout::map, 0, step, 4};
  level.objectness = HeadTensor{map, HeadTensor::Layout::map, box_numbers, step, 1};
  level.scores = {map, HeadTensor::Layout::map, box_numbers + 1, step, classes};
  return level;
}

/// [Gaussian_yolo] follows each of a box's numbers with its uncertainty, and lowers the scores by their mean.
void separate_uncertainties(GraphBuilder& builder, const std::string& name, HeadLevel& level) {
  const ValueId map = level.boxes.value;
  const std::int64_t step = level.boxes.anchor_step;
  const auto channels = [&](std::int64_t start, std::int64_t end, std::int64_t every) {
    return builder.add(fmt::format("{}/{}", name, start), op::Slice{{{1, start, end, every}}}, {map});
  };
  const auto chance = [&](int number) {
    return builder.activation(name + "/logistic", channels(number, op::Slice::kEnd, step),
                              {hal::Activation::logistic});
  };
  std::vector<ValueId> boxes(level.anchor_count);
  for (int anchor = 0; anchor < level.anchor_count; ++anchor)
    boxes[anchor] = channels(anchor * step, anchor * step + 8, 2);
  level.boxes = {builder.add(name + "/boxes", op::Concat{1}, boxes), HeadTensor::Layout::map, 0, 4, 4};
  ValueId doubt = chance(1);
  for (const int number : {3, 5, 7})
    doubt = builder.binary(name + "/doubt", hal::Binary::Kind::add, doubt, chance(number));
  const ValueId certainty = builder.unary(name + "/certainty", hal::Unary::Kind::affine, doubt, -0.25F, 1);
  level.objectness =
      HeadTensor{builder.binary(name + "/objectness", hal::Binary::Kind::multiply, certainty, chance(8)),
                 HeadTensor::Layout::map, 0, 1, 1};
  level.coding.objectness = hal::ScoreFunction::none;
}

}  // namespace

bool is_head(const Section& section) {
  return section.type() == "yolo" || section.type() == "region" || section.type() == "Gaussian_yolo";
}

void add_head_level(Model& model, const Section& section, const std::string& name, ValueId x) {
  const int classes = section.count("classes", 20);
  if (model.head && model.head->classes != classes) {
    throw InputError(fmt::format("classes={}, but an earlier head has {}", classes, model.head->classes));
  }
  Head& head = model.head ? *model.head : model.head.emplace();
  head.classes = classes;
  head.levels.push_back(head_level(section, model.graph, x, classes));
  if (section.type() == "Gaussian_yolo") {
    GraphBuilder builder(model.graph);
    separate_uncertainties(builder, name, head.levels.back());
  }
  // The last head chooses for all. Darknet's "greedynms" is not plain IoU.
  const std::string kind = section.text("nms_kind", "default");
  head.suppression.distance_power = kind == "default"   ? 0
                                    : kind == "diounms" ? section.number("beta_nms", 0.6F)
                                                        : 0.6F;
}

}  // namespace saccade::darknet
