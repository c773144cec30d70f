#include "runtime/formats/onnx/head/prediction.h"

#include <algorithm>
#include <cmath>

#include "runtime/graph/builder.h"

namespace saccade::onnx {
namespace {

using hal::BoxCoding;

constexpr std::int64_t kSampledRows = 24;

/// Spread over the table, by a step that no grid's width divides.
std::int64_t sampled_row(const Table& table, std::int64_t i) {
  const double fraction = std::fmod(static_cast<double>(i + 1) * 0.6180339887, 1);
  return static_cast<std::int64_t>(fraction * static_cast<double>(table.rows));
}

bool same_place(const Graph& graph, const Cell& a, const Cell& b) {
  const Shape &first = graph.shape(a.map), &second = graph.shape(b.map);
  return a.row == b.row && a.column == b.column && first[2] == second[2] && first[3] == second[3];
}

bool box_depends_on(Probe& probe, const Prediction& p, std::int64_t column) {
  const std::vector<Cell> box = probe.reads(p.boxes, 0, 0, 4), cells = probe.reads(p.scores, 0, column);
  return cells.size() == 1 && std::binary_search(box.begin(), box.end(), cells[0]);
}

/// The cell of each sampled row, if its box and its last number but an angle all read one place.
std::optional<std::vector<Cell>> places_of(Probe& probe, const Prediction& p) {
  const bool has_angle = p.scores.columns > 5 && box_depends_on(probe, p, p.scores.columns - 1);
  const std::int64_t last = p.scores.columns - (has_angle ? 2 : 1);
  std::vector<Cell> places;
  for (std::int64_t i = 0; i < kSampledRows; ++i) {
    std::vector<Cell> cells = probe.reads(p.boxes, sampled_row(p.boxes, i), 0, 4);
    const std::vector<Cell> score = probe.reads(p.scores, sampled_row(p.boxes, i), last);
    if (cells.size() < 4 || score.empty() || std::binary_search(cells.begin(), cells.end(), score.back()))
      return {};
    cells.insert(cells.end(), score.begin(), score.end());
    for (const Cell& cell : cells)
      if (!same_place(probe.graph(), cell, cells[0])) return {};
    places.push_back(cells[0]);
  }
  // A fully connected layer is a map of one cell, over which any box would lie.
  const auto on_a_grid = [&](const Cell& cell) {
    return probe.graph().shape(cell.map)[2] * probe.graph().shape(cell.map)[3] >= 4;
  };
  if (2 * std::count_if(places.begin(), places.end(), on_a_grid) < kSampledRows) return {};
  return places;
}

/// With small numbers in the maps, every coding puts a box over its own cell. Clipping moves a few.
bool boxes_lie_over(Probe& probe, const Prediction& p, const std::vector<Cell>& places) {
  const Shape& input = probe.graph().shape(probe.graph().inputs[0]);
  const auto near = [](float middle, std::int64_t pixels, std::int64_t cells, std::int64_t cell) {
    return std::abs(middle / static_cast<float>(pixels) * static_cast<float>(cells) -
                    static_cast<float>(cell) - 0.5F) < 0.75F;
  };
  std::int64_t hits = 0;
  for (std::int64_t i = 0; i < kSampledRows; ++i) {
    const hal::Corners box = box_of(probe, p, sampled_row(p.boxes, i), uniform(0.5F));
    const Shape& grid = probe.graph().shape(places[i].map);
    hits += box.x2 > box.x1 && box.y2 > box.y1 &&
            near((box.x1 + box.x2) / 2, input[3], grid[3], places[i].column) &&
            near((box.y1 + box.y2) / 2, input[2], grid[2], places[i].row);
  }
  return 4 * hits >= 3 * kSampledRows;
}

bool find_form(Probe& probe, Prediction& p, const std::vector<Cell>& places) {
  const auto all_four = [&](bool (*holds)(Probe&, const Table&, std::int64_t, std::int64_t)) {
    return holds(probe, p.boxes, 0, 0) && holds(probe, p.boxes, 1, 0) && holds(probe, p.boxes, 2, 0) &&
           holds(probe, p.boxes, 3, 0);
  };
  p.box_sigmoids = all_four(is_sigmoid);
  if (p.box_sigmoids || all_four(is_copy)) return true;
  for (const BoxCoding form : {BoxCoding::corners_xy, BoxCoding::centre_size, BoxCoding::corners_yx}) {
    for (const bool normalised : {false, true}) {
      p.form = form;
      p.normalised = normalised;
      if (boxes_lie_over(probe, p, places)) return true;
    }
  }
  return false;
}

/// In a table of boxes and scores, the fifth column is objectness if it is constant, comes from another map
/// than the classes, or follows four plain box numbers in theirs.
bool has_objectness(Probe& probe, const Table& table) {
  if (table.columns < 6) return false;
  const std::vector<Cell> fifth = probe.reads(table, 0, 4), sixth = probe.reads(table, 0, 5);
  if (fifth.empty() || sixth.empty()) return fifth.empty();
  if (fifth.size() > 1) return false;
  if (is_probability(probe, table, 4) && !is_probability(probe, table, 5))
    return false;  // One class, and extras.
  const std::vector<Cell> box = probe.reads(table, 0, 0, 4);
  return sixth.size() > 1 || fifth[0].map != sixth[0].map || (box.size() == 4 && box[0].map == fifth[0].map);
}

bool examine_scores(Probe& probe, Prediction& p) {
  const int first = p.boxes.value == p.scores.value ? 4 : 0;
  p.objectness = first == 4 && has_objectness(probe, p.scores);
  p.first_class = first + (p.objectness ? 1 : 0);
  p.logits = is_copy(probe, p.scores, first);
  if (!p.logits && !is_probability(probe, p.scores, first)) return false;

  const std::vector<Cell> leading = probe.reads(p.scores, 0, p.first_class);
  if (leading.empty()) return false;
  float total = 0;
  for (std::int64_t column = p.first_class; column < p.scores.columns; ++column) {
    const std::vector<Cell> cells = probe.reads(p.scores, 0, column);
    const bool alike = cells.size() == leading.size() && cells.back().map == leading.back().map;
    if (!alike || !(p.logits ? is_copy : is_probability)(probe, p.scores, column, 0)) {
      p.extra_count = static_cast<int>(p.scores.columns - column);
      break;
    }
    total += probe.number(p.scores, 0, column, noise);
  }
  if (p.classes() == 0) return false;
  p.softmax = leading.size() > 1 && p.classes() > 1 && std::abs(total - 1) < 1e-3F;
  return p.softmax || leading.size() <= 2;  // More is the best of many classes, and no class's own score.
}

}  // namespace

hal::Corners box_of(Probe& probe, const Prediction& p, std::int64_t row, const Filling& filling) {
  const Shape& input = probe.graph().shape(probe.graph().inputs[0]);
  hal::Level level{};
  level.coding.boxes = *p.form;
  level.coding.stride_x = p.normalised ? static_cast<float>(input[3]) : 1;
  level.coding.stride_y = p.normalised ? static_cast<float>(input[2]) : 1;
  float numbers[4];
  for (int column = 0; column < 4; ++column) numbers[column] = probe.number(p.boxes, row, column, filling);
  return hal::decode_box(level, 0, {}, numbers);
}

std::optional<Prediction> examine(Probe& probe, const Table& boxes, const Table& scores) try {
  const bool fits = boxes.value == scores.value
                        ? boxes.columns > 4 && boxes.numbers_last == scores.numbers_last
                        : boxes.columns == 4 && boxes.rows == scores.rows;
  if (!fits || scores.columns > kMaxClasses) return {};
  Prediction prediction{boxes, scores};
  const auto places = places_of(probe, prediction);
  if (!places || !find_form(probe, prediction, *places) || !examine_scores(probe, prediction)) return {};
  return prediction;
} catch (const Evaluator::TooCostly&) {
  return {};
}

bool explain_extras(Probe& probe, Prediction& p, const std::vector<ValueId>& outputs) try {
  using Kind = hal::ExtraCoding::Kind;
  if (!p.form) return false;
  const int first = p.first_class + p.classes();
  if (p.extra_count == 1 && p.form == BoxCoding::centre_size && box_depends_on(probe, p, first))
    p.extras = {p.scores, first, 1, {Kind::angle, true}};
  else if (find_prototypes(probe.graph(), outputs, p.extra_count))
    p.extras = {p.scores, first, p.extra_count, {Kind::mask}};
  else
    p.extras = as_keypoints(probe, p.scores, first, p.extra_count);
  return p.extras.has_value();
} catch (const Evaluator::TooCostly&) {
  return false;
}

HeadLevel table_level(Graph& graph, const Prediction& p) {
  const auto matrix = [&](const Table& table) {
    const Shape shape =
        table.numbers_last ? Shape{1, table.rows, table.columns} : Shape{1, table.columns, table.rows};
    HeadTensor tensor{table.value, table.numbers_last ? HeadTensor::Layout::numbers_last
                                                      : HeadTensor::Layout::numbers_first};
    if (graph.shape(table.value) != shape)
      tensor.value =
          GraphBuilder(graph).reshape(graph.values[table.value].name + "/table", table.value, shape);
    return tensor;
  };
  const auto columns = [](HeadTensor tensor, int offset, int count) {
    tensor.offset = offset;
    tensor.count = count;
    return tensor;
  };
  HeadLevel level;
  level.coding.boxes = *p.form;
  level.strides = p.normalised ? HeadLevel::Strides::input : HeadLevel::Strides::stated;
  level.boxes = columns(matrix(p.boxes), 0, 4);
  level.scores =
      columns(p.scores.value == p.boxes.value ? level.boxes : matrix(p.scores), p.first_class, p.classes());
  if (p.objectness) level.objectness = columns(level.scores, p.first_class - 1, 1);
  if (p.extras) {
    level.extras = {columns(level.scores, p.extras->first, p.extras->count), p.extras->coding};
    level.extras->coding.from_cell = false;
  }
  return level;
}

}  // namespace saccade::onnx
