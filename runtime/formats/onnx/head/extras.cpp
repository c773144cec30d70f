#include "runtime/formats/onnx/head/extras.h"

#include <algorithm>
#include <cmath>

#include "hal/portable/extras.h"
#include "runtime/quant/published.h"

namespace saccade::onnx {
namespace {

using ExtraKind = hal::ExtraCoding::Kind;

/// With zeros in the maps, a coordinate is within a cell of its cell's centre.
bool lies_by_its_cell(Probe& probe, const Table& table, std::int64_t row, std::int64_t column, bool is_y) {
  const std::vector<Cell> cells = probe.reads(table, row, column);
  if (cells.size() != 1) return false;
  const Graph& graph = probe.graph();
  const int axis = is_y ? 2 : 3;
  const float place = probe.number(table, row, column, uniform(0)) *
                      static_cast<float>(graph.shape(cells[0].map)[axis]) /
                      static_cast<float>(graph.shape(graph.inputs[0])[axis]);
  return std::abs(place - static_cast<float>(is_y ? cells[0].row : cells[0].column) - 0.5F) < 1.1F;
}

class ExtrasLifter {
 public:
  ExtrasLifter(Probe& probe, const ExtraColumns& columns, const Grid& grid, const HeadLevel& level)
      : probe_(probe),
        columns_(columns),
        grid_(grid),
        boxes_(coding_of(probe.graph(), level)),
        rounded_(quant::publishes_scales(probe.graph())) {}

  std::optional<HeadExtras> lift() {
    const std::vector<Cell> first = probe_.reads(columns_.table, grid_.table_row({0, 0, 0}), columns_.first);
    const std::vector<Cell> second =
        probe_.reads(columns_.table, grid_.table_row({0, 0, grid_.slots() > 1 ? 1 : 0}), columns_.first);
    if (first.size() != 1 || second.size() != 1) return {};
    const auto numbers = tensor_at(probe_.graph(), grid_, first[0], second[0], columns_.count);
    if (!numbers) return {};
    const std::vector<hal::Anchor> samples = grid_.samples();
    for (const hal::ExtraCoding& coding : candidates()) {
      const HeadExtras extras{*numbers, coding};
      if (std::all_of(samples.begin(), samples.end(), [&](hal::Anchor at) { return matches(extras, at); }))
        return extras;
    }
    return {};
  }

 private:
  /// From the first column's values at the first cell.
  std::vector<hal::ExtraCoding> candidates() {
    const auto at = [&](float number) {
      return probe_.number(columns_.table, grid_.table_row({0, 0, 0}), columns_.first, uniform(number));
    };
    hal::ExtraCoding plain = columns_.coding;
    if (plain.kind == ExtraKind::mask) return {plain};
    plain.gain = at(1) - at(0);
    plain.offset = at(0);
    if (plain.kind == ExtraKind::keypoints) {
      const auto in_half_cells = [&](float pixels) { return std::round(2 * pixels / boxes_.stride_x) / 2; };
      plain.from_cell = true;
      plain.gain = in_half_cells(plain.gain);
      plain.offset = in_half_cells(plain.offset);
    }
    hal::ExtraCoding logistic = plain;
    logistic.logistic = true;
    if (plain.kind == ExtraKind::angle) {
      logistic.gain = at(30) - at(-30);
      logistic.offset = at(-30);
    }
    return {plain, logistic};
  }

  bool matches(const HeadExtras& extras, hal::Anchor anchor) {
    const std::vector<float> numbers = numbers_of(extras.numbers, anchor);
    const auto theirs = [&](int column) {
      return probe_.number(columns_.table, grid_.table_row(anchor), columns_.first + column, noise);
    };
    const auto is = [&](float ours, int column) { return std::abs(ours - theirs(column)) < 1e-4F; };
    const hal::ExtraCoding& c = extras.coding;
    if (c.kind == ExtraKind::angle)
      return is((c.logistic ? hal::sigmoid(numbers[0]) : numbers[0]) * c.gain + c.offset, 0);

    hal::ExtraLevel bound{{boxes_}, c};
    bound.numbers.number = 1;
    for (int i = 0; i < columns_.count; ++i) {
      if (c.kind == ExtraKind::mask) {
        if (!is(numbers[i], i)) return false;
        continue;
      }
      const hal::Landmark point = hal::decode_keypoint({&bound, anchor, numbers.data()}, i / c.point_numbers);
      const int part = i % c.point_numbers;
      if (!(part == 2 ? is(point.score, i)
                      : same_coordinate(part == 0 ? point.x : point.y, theirs(i), boxes_, rounded_)))
        return false;
    }
    return true;
  }

  Probe& probe_;
  const ExtraColumns& columns_;
  const Grid& grid_;
  hal::Coding boxes_;
  bool rounded_;
};

}  // namespace

std::optional<HeadTensor> find_prototypes(const Graph& graph, const std::vector<ValueId>& outputs,
                                          int count) {
  std::optional<HeadTensor> found;
  for (const ValueId output : outputs) {
    const Shape& shape = graph.shape(output);
    if (shape.size() != 4 || shape[0] != 1 || shape[1] != count) continue;
    if (found) return {};
    found = HeadTensor{output, HeadTensor::Layout::map, 0, 0, count};
  }
  return found;
}

std::optional<ExtraColumns> as_keypoints(Probe& probe, const Table& table, int first, int count) try {
  constexpr std::int64_t kRows = 7;
  ExtraColumns columns{table, first, count, {ExtraKind::keypoints}};
  const int each = columns.coding.point_numbers =
      count > 2 && is_probability(probe, table, first + 2) ? 3 : 2;
  if (count % each != 0) return {};
  for (int i = 0; i < count; ++i) {
    if (i % each == 2 && !is_probability(probe, table, first + i)) return {};
    for (std::int64_t row = 1; row <= kRows && i % each < 2; ++row)
      if (!lies_by_its_cell(probe, table, (table.rows - 1) * row / kRows, first + i, i % each == 1))
        return {};
  }
  return columns;
} catch (const Evaluator::TooCostly&) {
  return {};
}

std::optional<HeadExtras> lift_extras(Probe& probe, const ExtraColumns& columns, const Grid& grid,
                                      const HeadLevel& level) {
  return ExtrasLifter(probe, columns, grid, level).lift();
}

}  // namespace saccade::onnx
