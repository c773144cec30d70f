// Which cell and anchor of which map each row of a table comes from.
#pragma once

#include <vector>

#include "hal/portable/decode.h"
#include "runtime/formats/onnx/head/probe.h"
#include "runtime/graph/head.h"

namespace saccade::onnx {

/// The table's rows that come from one map: for each anchor, the row of each cell.
struct Grid {
  std::int64_t rows = 0, columns = 0;
  std::vector<std::vector<std::int64_t>> table_rows;

  int slots() const { return static_cast<int>(table_rows.size()); }
  std::int64_t table_row(hal::Anchor a) const { return table_rows[a.slot][a.row * columns + a.column]; }

  /// A few cells of each anchor, from the first to the last, at which to check a belief.
  std::vector<hal::Anchor> samples() const;
};

/// By the cells that `column` reads. None unless the table has exactly one row for each anchor of each cell.
std::vector<Grid> find_grids(Probe& probe, const Table& table, std::int64_t column);

/// `count` channels from `first` for the first anchor, and from `second` for the next, if they fit the grid.
std::optional<HeadTensor> tensor_at(const Graph& graph, const Grid& grid, const Cell& first,
                                    const Cell& second, int count);

/// What `noise` gives an anchor's numbers.
std::vector<float> numbers_of(const HeadTensor& tensor, hal::Anchor anchor);

/// With the nearest powers of two as its strides. They differ from the input's size over the grid's where
/// they do not divide the input.
HeadLevel with_whole_strides(const Graph& graph, HeadLevel level);

/// Whether our decoding and the file's agree on a coordinate, but for the rounding of the file's constants.
bool same_coordinate(float ours, float theirs, const hal::Coding& coding, bool quantised_file);

}  // namespace saccade::onnx
