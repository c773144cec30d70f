#include "runtime/graph/head.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "saccade/error.h"

namespace saccade {
namespace {

constexpr std::size_t kMaxHeadLevels = 256;
constexpr int kMaxSuppressed = 1 << 16;  ///< Of an image's candidates, and of its detections.

void require(bool holds, const char* fault) {
  if (!holds) throw InputError(fmt::format("its detection head {}", fault));
}

const Shape& input_shape(const Graph& graph) { return graph.shape(graph.inputs[0]); }

void check_tensor(const Graph& graph, const HeadLevel& level, const HeadTensor& tensor, std::int64_t count) {
  const Shape& shape = graph.shape(tensor.value);
  const bool map = tensor.layout == HeadTensor::Layout::map;
  require(map ? shape.size() == 4 && shape[0] == 1
              : shape.size() >= 2 && element_count(shape) == shape.back() * shape[shape.size() - 2],
          "reads a tensor of the wrong shape");
  const std::int64_t width =
      map ? shape[1] : shape[shape.size() - (tensor.layout == HeadTensor::Layout::numbers_last ? 1 : 2)];
  const std::int64_t span = map ? std::int64_t{level.anchor_count - 1} * tensor.anchor_step : 0;
  require(tensor.count == count && tensor.offset >= 0 && tensor.anchor_step >= 0 &&
              span + tensor.offset + count <= width,
          "needs more numbers than its tensor holds");
  const auto dims = dims_of(graph, level, tensor);
  const auto boxes = dims_of(graph, level, level.boxes);
  require(std::equal(dims.begin(), dims.begin() + 3, boxes.begin()),
          "has boxes and scores on different grids");
}

void check_priors(const Graph& graph, const HeadLevel& level) {
  std::int64_t count = 0;
  for (const PriorBoxes& priors : level.priors) {
    const Shape& map = graph.shape(priors.map);
    require(map.size() == 4 && priors.sizes.size() % 2 == 0, "has malformed prior boxes");
    count += map[2] * map[3] * static_cast<std::int64_t>(priors.sizes.size() / 2);
  }
  const auto dims = dims_of(graph, level, level.boxes);
  if (count != dims[0] * dims[1] * dims[2]) {
    throw InputError(fmt::format("its detection head has {} prior boxes for {} predictions", count,
                                 dims[0] * dims[1] * dims[2]));
  }
}

void check_level(const Graph& graph, const Head& head, const HeadLevel& level) {
  using hal::BoxCoding;
  require(level.anchor_count >= 1 && level.coding.bins >= 1, "has no anchors");
  std::vector<float> sizes = level.anchors;
  sizes.insert(sizes.end(), {level.coding.xy_scale, level.coding.stride_x, level.coding.stride_y,
                             level.coding.centre_shift});
  if (level.extras) sizes.insert(sizes.end(), {level.extras->coding.gain, level.extras->coding.offset});
  require(std::all_of(sizes.begin(), sizes.end(), [](float x) { return std::isfinite(x); }),
          "has an anchor or a stride that is not finite");
  check_tensor(graph, level, level.boxes, std::int64_t{4} * level.coding.bins);
  check_tensor(graph, level, level.scores, level.class_ids ? 1 : head.classes);
  if (level.objectness) check_tensor(graph, level, *level.objectness, 1);
  if (level.class_ids) check_tensor(graph, level, *level.class_ids, 1);
  if (level.extras)
    check_tensor(graph, level, level.extras->numbers, std::max(level.extras->numbers.count, 1));
  const BoxCoding coding = level.coding.boxes;
  if (coding == BoxCoding::grid_exp || coding == BoxCoding::grid_square) {
    require(level.anchors.size() == 2 * static_cast<std::size_t>(level.anchor_count),
            "lacks its anchors' sizes");
  } else if (coding == BoxCoding::prior_centre_size || coding == BoxCoding::prior_corner ||
             coding == BoxCoding::prior_corner_size) {
    check_priors(graph, level);
  }
}

void check_prototypes(const Graph& graph, const HeadTensor& prototypes) {
  require(prototypes.layout == HeadTensor::Layout::map, "has prototypes that are not a map");
  HeadLevel alone;
  alone.boxes = prototypes;
  check_tensor(graph, alone, prototypes, std::max(prototypes.count, 1));
}

void check_suppression(const hal::Suppression& nms) {
  require(nms.iou >= 0 && nms.iou <= 1 && nms.eta > 0 && nms.eta <= 1 && std::isfinite(nms.distance_power),
          "has a threshold for NMS that is not from 0 to 1");
  require(nms.class_top_k >= 0 && std::min(nms.max_candidates, nms.max_detections) >= 1 &&
              std::max(nms.max_candidates, nms.max_detections) <= kMaxSuppressed,
          "keeps no boxes, or more than 65536");
}

void append_priors(const PriorBoxes& priors, const Shape& map, const Shape& input,
                   std::vector<float>& table) {
  const auto width = static_cast<float>(priors.image_width != 0 ? priors.image_width : input[3]);
  const auto height = static_cast<float>(priors.image_height != 0 ? priors.image_height : input[2]);
  const float step_x = priors.step_x != 0 ? priors.step_x : width / static_cast<float>(map[3]);
  const float step_y = priors.step_y != 0 ? priors.step_y : height / static_cast<float>(map[2]);
  for (std::int64_t row = 0; row < map[2]; ++row) {
    for (std::int64_t column = 0; column < map[3]; ++column) {
      const float x = (static_cast<float>(column) + priors.offset) * step_x;
      const float y = (static_cast<float>(row) + priors.offset) * step_y;
      for (std::size_t i = 0; i < priors.sizes.size(); i += 2) {
        const float dx = priors.sizes[i] / 2;
        const float dy = priors.sizes[i + 1] / 2;
        for (const float corner :
             {(x - dx) / width, (y - dy) / height, (x + dx) / width, (y + dy) / height}) {
          table.push_back(priors.clip ? std::clamp(corner, 0.F, 1.F) : corner);
        }
        table.insert(table.end(), priors.variances.begin(), priors.variances.end());
      }
    }
  }
}

}  // namespace

bool has_extras(const Head& head, hal::ExtraCoding::Kind kind) {
  return head.levels.at(0).extras && head.levels[0].extras->coding.kind == kind;
}

void drop_extras(Head& head) {
  for (HeadLevel& level : head.levels) level.extras.reset();
  head.prototypes.reset();
}

std::array<std::int64_t, 4> dims_of(const Graph& graph, const HeadLevel& level, const HeadTensor& tensor) {
  const Shape& shape = graph.shape(tensor.value);
  if (tensor.layout == HeadTensor::Layout::map) return {shape[2], shape[3], level.anchor_count, tensor.count};
  return {1, shape[shape.size() - (tensor.layout == HeadTensor::Layout::numbers_last ? 2 : 1)], 1,
          tensor.count};
}

hal::Coding coding_of(const Graph& graph, const HeadLevel& level) {
  hal::Coding coding = level.coding;
  if (level.strides == HeadLevel::Strides::stated) return coding;
  coding.stride_y = static_cast<float>(input_shape(graph)[2]);
  coding.stride_x = static_cast<float>(input_shape(graph)[3]);
  if (level.strides == HeadLevel::Strides::grid) {
    const auto dims = dims_of(graph, level, level.boxes);
    coding.stride_y /= static_cast<float>(dims[0]);
    coding.stride_x /= static_cast<float>(dims[1]);
  }
  return coding;
}

std::vector<float> anchors_of(const Graph& graph, const HeadLevel& level) {
  std::vector<float> anchors = level.anchors;
  if (level.anchors_in_cells) {
    const hal::Coding coding = coding_of(graph, level);
    for (std::size_t i = 0; i < anchors.size(); ++i)
      anchors[i] *= i % 2 == 0 ? coding.stride_x : coding.stride_y;
  }
  return anchors;
}

std::vector<float> priors_of(const Graph& graph, const HeadLevel& level) {
  std::vector<float> table;
  for (const PriorBoxes& priors : level.priors) {
    append_priors(priors, graph.shape(priors.map), input_shape(graph), table);
  }
  return table;
}

std::vector<ValueId*> value_slots(Head& head) {
  std::vector<ValueId*> slots;
  for (HeadLevel& level : head.levels) {
    slots.push_back(&level.boxes.value);
    slots.push_back(&level.scores.value);
    if (level.objectness) slots.push_back(&level.objectness->value);
    if (level.class_ids) slots.push_back(&level.class_ids->value);
    for (PriorBoxes& priors : level.priors) slots.push_back(&priors.map);
    if (level.extras) slots.push_back(&level.extras->numbers.value);
  }
  if (head.prototypes) slots.push_back(&head.prototypes->value);
  return slots;
}

std::vector<ValueId> values_of(const Head& head) {
  Head copy = head;
  std::vector<ValueId> values;
  for (const ValueId* slot : value_slots(copy)) {
    if (std::find(values.begin(), values.end(), *slot) == values.end()) values.push_back(*slot);
  }
  return values;
}

std::vector<ValueId> values_read_by(const Head& head) {
  std::vector<ValueId> values;
  for (const HeadLevel& level : head.levels) {
    values.push_back(level.boxes.value);
    values.push_back(level.scores.value);
    if (level.objectness) values.push_back(level.objectness->value);
    if (level.class_ids) values.push_back(level.class_ids->value);
    if (level.extras) values.push_back(level.extras->numbers.value);
  }
  if (head.prototypes) values.push_back(head.prototypes->value);
  return values;
}

void check_head(const Graph& graph, const Head& head) {
  require(graph.inputs.size() == 1 && input_shape(graph).size() == 4, "needs one image as the input");
  require(!head.levels.empty() && head.classes >= 1 && head.classes <= kMaxClasses,
          "has no classes, or too many");
  require(head.background >= -1 && head.background < head.classes, "has a background that is not a class");
  require(head.levels.size() <= kMaxHeadLevels, "has more than 256 levels");
  check_suppression(head.suppression);
  for (const ValueId value : values_of(head)) {
    require(std::find(graph.outputs.begin(), graph.outputs.end(), value) != graph.outputs.end(),
            "reads a tensor that is not an output");
  }
  for (const HeadLevel& level : head.levels) check_level(graph, head, level);
  if (head.prototypes) check_prototypes(graph, *head.prototypes);
}

}  // namespace saccade
