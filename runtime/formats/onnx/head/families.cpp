#include "runtime/formats/onnx/head/families.h"

#include <algorithm>

#include "runtime/formats/onnx/head/branches.h"
#include "runtime/formats/onnx/head/extras.h"
#include "runtime/graph/builder.h"

namespace saccade::onnx {
namespace {

using Branches = std::vector<Branch>;

constexpr int kFaceLandmarkNumbers = 10;
constexpr int kYoloBins = 16;
constexpr float kHalfTurn = 3.14159265F;

/// What a family makes of a level's branches, which it names by their positions.
struct Family {
  const char* name;
  Preprocessing feed;
  hal::BoxCoding coding;
  float centre_shift = 0;
  int boxes = -1, scores = -1, objectness = -1, extras = -1;
  hal::ExtraCoding extra_coding;
  bool geometric_mean = false;  ///< A score is the root of its product with the objectness.
  const char* only_class = nullptr;
  bool feed_is_sure = true;
};

/// What else tells families apart.
struct Signs {
  std::size_t levels = 0;
  bool from_paddle = false;
  bool had_score_sums = false;
  int prototypes = 0;
};

Preprocessing yolo_feed() {
  return {hal::Preprocess::Fit::letterbox, false, 114, {}, {1.F / 255, 1.F / 255, 1.F / 255}};
}

Preprocessing imagenet_feed(hal::Preprocess::Fit fit, bool bgr) {
  Preprocessing feed{fit, bgr, 0, {123.675F, 116.28F, 103.53F}, {1 / 58.395F, 1 / 57.12F, 1 / 57.375F}};
  if (bgr) {
    std::swap(feed.mean[0], feed.mean[2]);
    std::swap(feed.scale[0], feed.scale[2]);
  }
  return feed;
}

/// The position of the first from `start` on that has this form and count, where 0 is any count; or -1.
int find_branch(const Branches& level, Branch::Form form, int count, int start = 0) {
  for (int i = start; i < static_cast<int>(level.size()); ++i)
    if (level[i].form == form && (count == 0 || level[i].numbers.count == count)) return i;
  return -1;
}

std::optional<Family> as_face_detector(const Branches& level, const Signs& /*signs*/) {
  Family family{
      "SCRFD",
      {hal::Preprocess::Fit::top_left, false, 0, {127.5F, 127.5F, 127.5F}, {1.F / 128, 1.F / 128, 1.F / 128}},
      hal::BoxCoding::distances,
      -0.5F};
  family.only_class = "face";
  family.boxes = find_branch(level, Branch::Form::raw, 4);
  family.scores = find_branch(level, Branch::Form::sigmoid, 1);
  family.objectness = find_branch(level, Branch::Form::sigmoid, 1, family.scores + 1);
  family.extras = find_branch(level, Branch::Form::raw, kFaceLandmarkNumbers);
  family.extra_coding = {hal::ExtraCoding::Kind::keypoints, true};
  const int slots = level[0].grid.slots();
  if (family.objectness < 0) return family.extras >= 0 || slots == 2 ? std::optional(family) : std::nullopt;
  if (family.extras < 0 || slots != 1) return {};
  family.name = "YuNet";
  family.feed = {hal::Preprocess::Fit::stretch, true};
  family.coding = hal::BoxCoding::grid_exp;
  family.centre_shift = 0;
  family.geometric_mean = true;
  return family;
}

/// As cut for RKNN: a map of boxes, objectness and classes for each level.
std::optional<Family> as_yolox(const Branches& level, const Signs& /*signs*/) {
  if (level.size() != 3 || !level[0].is_map || level[0].table.value != level[2].table.value ||
      find_branch(level, Branch::Form::raw, 4) != 0 || find_branch(level, Branch::Form::sigmoid, 1) != 1 ||
      level[2].form != Branch::Form::sigmoid)
    return {};
  return Family{"YOLOX", {hal::Preprocess::Fit::top_left, true}, hal::BoxCoding::grid_exp, 0, 0, 2, 1};
}

/// Generalised focal loss with few bins. NanoDet-Plus has a fourth level, and measures from a cell's corner.
std::optional<Family> as_nanodet_or_picodet(const Branches& level, const Signs& signs) {
  const int boxes =
      std::max(find_branch(level, Branch::Form::raw, 4 * 8), find_branch(level, Branch::Form::raw, 4 * 11));
  if (level.size() != 2 || boxes < 0 || level[0].grid.slots() != 1 ||
      level[1 - boxes].form == Branch::Form::raw)
    return {};
  using Fit = hal::Preprocess::Fit;
  const hal::BoxCoding coding = hal::BoxCoding::distances;
  if (signs.from_paddle)
    return Family{"PicoDet", imagenet_feed(Fit::stretch, false), coding, 0, boxes, 1 - boxes};
  if (signs.levels == 4 && level[0].table.value == level[1].table.value)
    return Family{"NanoDet-Plus", imagenet_feed(Fit::stretch, true), coding, -0.5F, boxes, 1 - boxes};
  Family family{"NanoDet", imagenet_feed(Fit::letterbox, true), coding, 0, boxes, 1 - boxes};
  family.feed_is_sure = signs.levels == 3;
  return family;
}

/// YOLOv8 and its kin, cut before their decoding: distances, then scores or their logits, then any extras.
std::optional<Family> as_cut_yolo(const Branches& level, const Signs& signs) {
  Family family{"YOLOv8/11", yolo_feed(), hal::BoxCoding::distances};
  family.boxes = find_branch(level, Branch::Form::raw, 4 * kYoloBins);
  if (family.boxes < 0 && signs.had_score_sums) {  // Only Rockchip's exports vouch for other counts.
    family.boxes = std::max(find_branch(level, Branch::Form::raw, 4),
                            find_branch(level, Branch::Form::raw, 4 * (kYoloBins + 1)));
    family.name = "YOLOv6 or PP-YOLOE";
    family.feed_is_sure = false;
  }
  if (family.boxes < 0 || family.boxes > 1 || level.size() < 2 || level[0].grid.slots() != 1) return {};
  family.scores = 1 - family.boxes;
  const Branch &boxes = level[family.boxes], &scores = level[family.scores];
  const bool logits = scores.form == Branch::Form::raw;
  if (scores.form == Branch::Form::other ||
      (logits && scores.numbers.count == boxes.numbers.count && scores.table.value != boxes.table.value))
    return {};
  if (level.size() == 2) return family;

  family.extras = 2;
  const Branch& extras = level[2];
  using Kind = hal::ExtraCoding::Kind;
  if (extras.form == Branch::Form::other)
    family.extra_coding = {Kind::keypoints};
  else if (extras.form == Branch::Form::sigmoid && extras.numbers.count == 1 && logits)
    family.extra_coding = {Kind::angle, true, true, kHalfTurn, -kHalfTurn / 4};
  else if (extras.form != Branch::Form::raw || extras.numbers.count != signs.prototypes)
    return {};
  return family;
}

std::optional<Family> family_of(const Branches& level, const Signs& signs) {
  for (const auto as_family : {as_yolox, as_face_detector, as_nanodet_or_picodet, as_cut_yolo}) {
    const std::optional<Family> family = as_family(level, signs);
    if (!family || family->boxes < 0 || family->scores < 0) continue;
    const std::size_t used = 2 + (family->objectness >= 0 ? 1 : 0) + (family->extras >= 0 ? 1 : 0);
    const bool has_masks = family->extras >= 0 && family->extra_coding.kind == hal::ExtraCoding::Kind::mask;
    if (used == level.size() && has_masks == (signs.prototypes > 0)) return family;
  }
  return {};
}

/// Exports for RKNN give the sum of each cell's scores too, for their reader to skip cells by.
bool drop_score_sums(Branches& level) {
  const int scores = find_branch(level, Branch::Form::sigmoid, 0);
  if (scores < 0 || scores + 1 == static_cast<int>(level.size())) return false;
  const HeadTensor &each = level[scores].numbers, &sum = level[scores + 1].numbers;
  if (sum.count != 1 || sum.value != each.value || sum.offset != each.offset) return false;
  level.erase(level.begin() + scores + 1);
  return true;
}

bool are_alike(const Branches& a, const Branches& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), [&](const Branch& x, const Branch& y) {
    return x.form == y.form && x.numbers.count == y.numbers.count && x.grid.slots() == b[0].grid.slots() &&
           y.grid.slots() == b[0].grid.slots();
  });
}

/// Paddle2ONNX keeps Paddle's names for tensors, or gives its own.
bool is_from_paddle(const File& file) {
  return std::any_of(file.body.layers.begin(), file.body.layers.end(), [](const Layer& layer) {
    return std::any_of(layer.outputs.begin(), layer.outputs.end(), [](const std::string& name) {
      return name.find(".tmp_") != std::string::npos || name.rfind("p2o.", 0) == 0;
    });
  });
}

/// The map of probabilities that a branch only rearranges, as where PicoDet scales its scores by a quality.
std::optional<HeadTensor> computed_scores(Probe& probe, const Branch& branch) {
  const Graph& graph = probe.graph();
  const std::vector<int> writers = writers_of(graph);
  const Grid& grid = branch.grid;
  const int count = branch.numbers.count;
  ValueId value = branch.table.value;
  while (graph.shape(value) != Shape{1, count, grid.rows, grid.columns}) {
    const Node* node = writers[value] < 0 ? nullptr : &graph.nodes[writers[value]];
    if (node == nullptr ||
        !(std::holds_alternative<op::Reshape>(node->op) || std::holds_alternative<op::Transpose>(node->op)))
      return {};
    value = node->inputs[0];
  }
  const Table map{value, false, grid.rows * grid.columns, count};
  for (const hal::Anchor at : grid.samples())
    if (probe.number(map, at.row * grid.columns + at.column, count - 1, noise) !=
        probe.number(branch.table, grid.table_row(at), count - 1, noise))
      return {};
  if (!is_probability(probe, map, 0)) return {};
  return HeadTensor{value, HeadTensor::Layout::map, 0, 0, count};
}

/// Appends the nodes, which keep to maps, so that the model still takes any size.
HeadTensor geometric_mean(Graph& graph, const HeadTensor& a, const HeadTensor& b) {
  GraphBuilder builder(graph);
  const std::string name = graph.values[a.value].name;
  const auto probability = [&](const HeadTensor& logit, const std::string& part) {
    const ValueId channel = builder.slice(name + part, logit.value, 1, logit.offset, logit.offset + 1);
    return builder.activation(name + part + "/sigmoid", channel, {hal::Activation::logistic});
  };
  const ValueId first = probability(a, "/class"), second = probability(b, "/object");
  const ValueId product = builder.binary(name + "/product", hal::Binary::Kind::multiply, first, second);
  return {builder.unary(name + "/score", hal::Unary::Kind::sqrt, product), HeadTensor::Layout::map, 0, 0, 1};
}

std::optional<HeadLevel> level_of(Probe& probe, Graph& graph, const Family& family,
                                  const Branches& branches) {
  const Branch &boxes = branches[family.boxes], &scores = branches[family.scores];
  HeadLevel level;
  level.anchor_count = boxes.grid.slots();
  level.boxes = boxes.numbers;
  level.scores = scores.numbers;
  level.coding.boxes = family.coding;
  level.coding.bins = boxes.numbers.count / 4;
  level.coding.centre_shift = family.centre_shift;
  if (family.coding == hal::BoxCoding::grid_exp) level.anchors = {1, 1};
  level.anchors_in_cells = !level.anchors.empty();
  level = with_whole_strides(graph, level);

  if (family.geometric_mean) {
    level.scores = geometric_mean(graph, scores.numbers, branches[family.objectness].numbers);
  } else if (scores.form == Branch::Form::other) {
    const std::optional<HeadTensor> computed = computed_scores(probe, scores);
    if (!computed) return {};
    level.scores = *computed;
  } else {
    level.coding.scores = level.coding.objectness = hal::ScoreFunction::logistic;
    if (family.objectness >= 0) level.objectness = branches[family.objectness].numbers;
  }

  if (family.extras < 0) return level;
  const Branch& extras = branches[family.extras];
  if (extras.form != Branch::Form::other)
    level.extras = {extras.numbers, family.extra_coding};
  else if (const auto columns = as_keypoints(probe, extras.table, extras.first_column, extras.numbers.count))
    level.extras = lift_extras(probe, *columns, extras.grid, level);
  return level.extras ? std::optional(level) : std::nullopt;
}

}  // namespace

bool recognise_by_branches(Probe& probe, const File& file, const std::vector<ValueId>& outputs,
                           Model& model) try {
  std::vector<Branches> levels = find_branches(probe, outputs);
  Head head;
  Signs signs;
  if (!levels.empty() && levels[0].size() == 1 && levels[0][0].is_map) {
    signs.prototypes = levels[0][0].numbers.count;
    head.prototypes = find_prototypes(model.graph, {levels[0][0].table.value}, signs.prototypes);
    levels.erase(levels.begin());
  }
  if (levels.size() < 2) return false;
  signs.levels = levels.size();
  signs.from_paddle = is_from_paddle(file);
  for (Branches& level : levels) {
    signs.had_score_sums = drop_score_sums(level);
    if (!are_alike(levels[0], level)) return false;
  }
  const std::optional<Family> family = family_of(levels[0], signs);
  if (!family) return false;
  for (const Branches& branches : levels) {
    std::optional<HeadLevel> level = level_of(probe, model.graph, *family, branches);
    if (!level) return false;
    head.levels.push_back(*std::move(level));
  }
  head.classes = head.levels[0].scores.count;
  model.head = std::move(head);
  model.family = family->name;
  model.preprocessing = family->feed;
  if (family->only_class != nullptr && model.labels.empty()) model.labels = {family->only_class};
  if (!family->feed_is_sure)
    model.preprocessing_doubt =
        "its head is like that of " + model.family +
        ", but the file does not say how to feed it: `saccade inspect` shows what is taken";
  return true;
} catch (const Evaluator::TooCostly&) {
  return false;
}

}  // namespace saccade::onnx
