// The columns that follow a table's scores: a mask's weights, keypoints or an angle.
#pragma once

#include <optional>
#include <vector>

#include "runtime/formats/onnx/head/grid.h"

namespace saccade::onnx {

struct ExtraColumns {
  Table table;
  int first = 0, count = 0;
  /// Its `kind` and `point_numbers`; and `from_cell`, where the box depends on the angle.
  hal::ExtraCoding coding;
};

/// The one output that is a map of so many channels, if there is just one.
std::optional<HeadTensor> find_prototypes(const Graph& graph, const std::vector<ValueId>& outputs, int count);

/// The columns as keypoints in pixels, if each lies by the cell that it reads.
std::optional<ExtraColumns> as_keypoints(Probe& probe, const Table& table, int first, int count);

/// The backends' own decoding of a level's maps, where it matches the columns on random numbers.
std::optional<HeadExtras> lift_extras(Probe& probe, const ExtraColumns& columns, const Grid& grid,
                                      const HeadLevel& level);

}  // namespace saccade::onnx
