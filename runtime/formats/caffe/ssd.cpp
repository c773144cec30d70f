#include "runtime/formats/caffe/ssd.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "saccade/error.h"

namespace saccade::caffe {
namespace {

constexpr std::size_t kMaxPriorShapes = 64;  ///< Of sizes, and of aspect ratios.
constexpr int kMaxKept = 1000;               ///< Stands for a `keep_top_k` of "all".

std::vector<float> aspect_ratios(const Message& param) {
  std::vector<float> ratios{1};
  for (const float ratio : param.numbers("aspect_ratio")) {
    if (ratio <= 0 || ratios.size() > kMaxPriorShapes)
      throw InputError("its aspect ratios are too many, or not positive");
    if (std::any_of(ratios.begin(), ratios.end(), [&](float seen) { return std::abs(seen - ratio) < 1e-6F; }))
      continue;
    ratios.push_back(ratio);
    if (param.flag("flip", true)) ratios.push_back(1 / ratio);
  }
  return ratios;
}

std::vector<float> prior_sizes(const Message& param) {
  const std::vector<float> small = param.numbers("min_size");
  const std::vector<float> large = param.numbers("max_size");
  if (small.empty() || small.size() > kMaxPriorShapes || (!large.empty() && large.size() != small.size())) {
    throw InputError("it needs a min_size, and a max_size for each or for none");
  }
  std::vector<float> sizes;
  for (std::size_t i = 0; i < small.size(); ++i) {
    const float side = std::trunc(small[i]);  // SSD keeps them in integers.
    if (side <= 0 || (!large.empty() && large[i] < side))
      throw InputError("its sizes should be 1 <= min_size <= max_size");
    for (const float ratio : aspect_ratios(param)) {
      sizes.insert(sizes.end(), {side * std::sqrt(ratio), side / std::sqrt(ratio)});
      if (ratio == 1 && !large.empty()) sizes.insert(sizes.end(), 2, std::sqrt(side * std::trunc(large[i])));
    }
  }
  return sizes;
}

/// Follows a head's tensors back to the convolutions' maps, so that nothing need be permuted or joined.
class Tracer {
 public:
  explicit Tracer(const Graph& graph) : graph_(graph), writers_(writers_of(graph)) {}

  /// The logits behind `scores`, and the function that `coding` must then apply.
  ValueId logits(ValueId scores, int classes, hal::Coding& coding) const {
    const Node* node = source(scores);
    if (node == nullptr) return scores;
    const Shape& shape = graph_.shape(node->outputs[0]);
    const auto* softmax = std::get_if<op::Softmax>(&node->op);
    const auto* unary = std::get_if<op::Unary>(&node->op);
    if (softmax != nullptr && softmax->axis + 1 == static_cast<int>(shape.size()) &&
        shape.back() == classes) {
      coding.scores = hal::ScoreFunction::softmax;
    } else if (unary != nullptr && unary->activation.kind == hal::Activation::logistic) {
      coding.scores = hal::ScoreFunction::logistic;
    }
    return coding.scores == hal::ScoreFunction::none ? scores : node->inputs[0];
  }

  /// The maps that were permuted, flattened and joined to give `value`; empty if it came about otherwise.
  std::vector<ValueId> maps(ValueId value) const {
    const Node* node = source(value);
    const auto* concat = node != nullptr ? std::get_if<op::Concat>(&node->op) : nullptr;
    std::vector<ValueId> parts =
        concat != nullptr && concat->axis == 1 ? node->inputs : std::vector<ValueId>{value};
    for (ValueId& part : parts) {
      node = source(part);
      const auto* transpose = node != nullptr ? std::get_if<op::Transpose>(&node->op) : nullptr;
      if (transpose == nullptr || transpose->order != std::vector<int>{0, 2, 3, 1}) return {};
      part = node->inputs[0];
    }
    return parts;
  }

 private:
  /// The node behind any reshapes; null for an input.
  const Node* source(ValueId value) const {
    while (writers_[value] >= 0) {
      const Node& node = graph_.nodes[writers_[value]];
      if (!std::holds_alternative<op::Reshape>(node.op)) return &node;
      value = node.inputs[0];
    }
    return nullptr;
  }

  const Graph& graph_;
  std::vector<int> writers_;
};

/// One level for each map; none where the maps and the priors do not correspond.
std::vector<HeadLevel> map_levels(const Graph& graph, HeadLevel level, int classes) {
  const Tracer tracer(graph);
  const std::vector<PriorBoxes> priors = level.priors;
  const std::vector<ValueId> box_maps = tracer.maps(level.boxes.value);
  const std::vector<ValueId> score_maps =
      tracer.maps(tracer.logits(level.scores.value, classes, level.coding));
  if (box_maps.size() != priors.size() || score_maps.size() != priors.size()) return {};
  std::vector<HeadLevel> levels;
  for (std::size_t i = 0; i < priors.size(); ++i) {
    const Shape& grid = graph.shape(priors[i].map);
    const auto anchors = static_cast<std::int64_t>(priors[i].sizes.size() / 2);
    if (graph.shape(box_maps[i]) != Shape{1, anchors * 4, grid[2], grid[3]} ||
        graph.shape(score_maps[i]) != Shape{1, anchors * classes, grid[2], grid[3]}) {
      return {};
    }
    level.anchor_count = static_cast<int>(anchors);
    level.boxes = {box_maps[i], HeadTensor::Layout::map, 0, 4, 4};
    level.scores = {score_maps[i], HeadTensor::Layout::map, 0, classes, classes};
    level.priors = {priors[i]};
    level.priors[0].map = box_maps[i];
    levels.push_back(level);
  }
  return levels;
}

hal::Suppression read_suppression(const Message& param) {
  const Message& nms = param["nms_param"];
  hal::Suppression suppression;
  suppression.iou = nms.number("nms_threshold", 0.3F);
  suppression.eta = nms.number("eta", 1);
  if (suppression.iou < 0 || suppression.iou > 1 || suppression.eta <= 0 || suppression.eta > 1) {
    throw InputError("its nms_threshold and eta should lie between 0 and 1");
  }
  suppression.class_top_k = std::max(nms.integer("top_k", 0), 0);
  const int kept = param.integer("keep_top_k", -1);
  suppression.max_detections = kept > 0 ? std::min(kept, kMaxKept) : kMaxKept;
  return suppression;
}

}  // namespace

PriorBoxes read_prior_boxes(const Layer& layer) {
  const Message& param = layer.param("prior_box_param");
  layer.image();
  PriorBoxes priors{layer.inputs[0], prior_sizes(param)};
  const std::vector<float> variances = param.numbers("variance");
  if (variances.size() > 1 && variances.size() != 4) throw InputError("it needs one variance, or four");
  for (std::size_t i = 0; i < 4 && !variances.empty(); ++i)
    priors.variances[i] = variances[i % variances.size()];
  priors.offset = param.number("offset", 0.5F);
  priors.clip = param.flag("clip", false);
  priors.step_x = param.number("step_w", param.number("step", 0));
  priors.step_y = param.number("step_h", param.number("step", 0));
  priors.image_width = param.integer("img_w", param.integer("img_size", 0));
  priors.image_height = param.integer("img_h", param.integer("img_size", 0));
  const Shape input = layer.builder.shape(layer.builder.graph().inputs[0]);
  const Shape image =
      layer.builder.shape(layer.inputs.size() > 1 ? layer.inputs[1] : layer.builder.graph().inputs[0]);
  if (input.size() != 4 || image.size() != 4) throw InputError("its second bottom should be the input image");
  if (priors.image_width == 0 && (image[2] != input[2] || image[3] != input[3])) {
    priors.image_height = static_cast<int>(image[2]);
    priors.image_width = static_cast<int>(image[3]);
    layer.why_fixed_size = fmt::format("layer '{}' takes its size from an inner tensor", layer.name);
  }
  return priors;
}

ValueId add_prior_tensor(GraphBuilder& builder, const std::string& name,
                         const std::vector<PriorBoxes>& priors) {
  constexpr std::int64_t kMaxPriors = 1 << 22;
  std::int64_t count = 0;
  for (const PriorBoxes& part : priors) {
    count += builder.shape(part.map)[2] * builder.shape(part.map)[3] *
             static_cast<std::int64_t>(part.sizes.size() / 2);
  }
  if (count > kMaxPriors)
    throw InputError(fmt::format("'{}' holds more than {} prior boxes", name, kMaxPriors));
  HeadLevel level;
  level.priors = priors;
  const std::vector<float> table = priors_of(builder.graph(), level);
  std::vector<float> numbers(table.size());
  for (std::size_t i = 0; i < table.size(); ++i)
    numbers[i / 4 % 2 * 4 * count + i / 8 * 4 + i % 4] = table[i];
  return builder.constant(name, {1, 2, 4 * count}, std::move(numbers));
}

Head read_flat_detection_output(const Layer& layer, std::vector<PriorBoxes> priors) {
  const Message& param = layer.param("detection_output_param");
  Head head;
  head.classes = param.integer("num_classes", 0);
  if (head.classes < 1 || head.classes > kMaxClasses)
    throw InputError("its num_classes is missing, or too large");
  const int background = param.integer("background_label_id", 0);
  head.background = background >= 0 && background < head.classes ? background : -1;
  head.suppression = read_suppression(param);

  constexpr hal::BoxCoding kCodings[] = {hal::BoxCoding::prior_corner, hal::BoxCoding::prior_centre_size,
                                         hal::BoxCoding::prior_corner_size};
  HeadLevel level;
  level.coding.boxes =
      kCodings[param.choice("code_type", {"", "CORNER", "CENTER_SIZE", "CORNER_SIZE"}, 1) - 1];
  level.strides = HeadLevel::Strides::input;
  level.priors = std::move(priors);
  for (PriorBoxes& part : level.priors) {
    if (param.flag("variance_encoded_in_target", false)) part.variances.fill(1);
  }
  const auto rows = [&](const char* part, ValueId x, int count) {
    return HeadTensor{layer.builder.reshape(layer.name + part, x, {1, op::Reshape::kRest, count}),
                      HeadTensor::Layout::numbers_last, 0, 0, count};
  };
  level.boxes = rows("/boxes", layer.inputs[0], 4);
  level.scores = rows("/scores", layer.inputs[1], head.classes);
  head.levels = {level};
  return head;
}

Head read_detection_output(const Layer& layer, std::vector<PriorBoxes> priors) {
  Head head = read_flat_detection_output(layer, std::move(priors));
  std::vector<HeadLevel> levels = map_levels(layer.builder.graph(), head.levels[0], head.classes);
  if (!levels.empty()) head.levels = std::move(levels);
  return head;
}

}  // namespace saccade::caffe
