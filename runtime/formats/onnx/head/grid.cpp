#include "runtime/formats/onnx/head/grid.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

namespace saccade::onnx {

std::vector<hal::Anchor> Grid::samples() const {
  constexpr std::int64_t kChecksPerAnchor = 12;
  std::vector<hal::Anchor> anchors;
  for (int slot = 0; slot < slots(); ++slot) {
    for (std::int64_t i = 0; i < kChecksPerAnchor; ++i) {
      const std::int64_t cell = i * (rows * columns - 1) / (kChecksPerAnchor - 1);
      anchors.push_back({static_cast<int>(cell / columns), static_cast<int>(cell % columns), slot});
    }
  }
  return anchors;
}

std::vector<Grid> find_grids(Probe& probe, const Table& table, std::int64_t column) {
  std::map<ValueId, std::map<std::int64_t, std::vector<std::int64_t>>> by_map;
  std::vector<ValueId> order;
  std::int64_t slots = 0;
  for (std::int64_t row = 0; row < table.rows; ++row) {
    const std::vector<Cell> cells = probe.reads(table, row, column);
    if (cells.empty()) return {};
    const Cell& cell = cells.back();
    const Shape& shape = probe.graph().shape(cell.map);
    if (by_map.count(cell.map) == 0) order.push_back(cell.map);
    std::vector<std::int64_t>& rows = by_map[cell.map][cell.channel];
    if (rows.empty() && (slots += shape[2] * shape[3]) > table.rows) return {};
    rows.resize(shape[2] * shape[3], -1);
    if (std::exchange(rows[cell.row * shape[3] + cell.column], row) != -1) return {};
  }
  std::vector<Grid> grids;
  for (const ValueId map : order) {
    grids.push_back({probe.graph().shape(map)[2], probe.graph().shape(map)[3]});
    for (auto& anchor : by_map[map]) grids.back().table_rows.push_back(std::move(anchor.second));
  }
  return grids;
}

std::optional<HeadTensor> tensor_at(const Graph& graph, const Grid& grid, const Cell& first,
                                    const Cell& second, int count) {
  const Shape& shape = graph.shape(first.map);
  const std::int64_t step = second.channel - first.channel;
  if (step < 0 || first.channel + step * (grid.slots() - 1) + count > shape[1] || shape[2] != grid.rows ||
      shape[3] != grid.columns)
    return {};
  return HeadTensor{first.map, HeadTensor::Layout::map, static_cast<int>(first.channel),
                    static_cast<int>(step), count};
}

std::vector<float> numbers_of(const HeadTensor& tensor, hal::Anchor anchor) {
  std::vector<float> numbers;
  for (int i = 0; i < tensor.count; ++i)
    numbers.push_back(noise(
        {tensor.value, tensor.offset + anchor.slot * tensor.anchor_step + i, anchor.row, anchor.column}));
  return numbers;
}

HeadLevel with_whole_strides(const Graph& graph, HeadLevel level) {
  const hal::Coding coding = coding_of(graph, level);
  level.strides = HeadLevel::Strides::stated;
  level.coding.stride_x = std::exp2(std::round(std::log2(coding.stride_x)));
  level.coding.stride_y = std::exp2(std::round(std::log2(coding.stride_y)));
  return level;
}

/// A half-precision file's constants are good to a part in two thousand. A quantised one's grid is rounded to
/// 8 bits: that error is worth losing, and is still less than the half cell by which codings differ.
bool same_coordinate(float ours, float theirs, const hal::Coding& coding, bool quantised_file) {
  const float cell = std::min(coding.stride_x, coding.stride_y), size = std::abs(theirs);
  return std::abs(ours - theirs) < (quantised_file ? 0.35F * cell + 0.02F * size : 0.05F + 5e-4F * size);
}

}  // namespace saccade::onnx
