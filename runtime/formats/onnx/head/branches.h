// Outputs taken apart into the last convolutions' branches, for files that leave all decoding to their
// reader.
#pragma once

#include <vector>

#include "runtime/formats/onnx/head/grid.h"

namespace saccade::onnx {

/// A run of an output's columns, on one grid.
struct Branch {
  enum class Form {
    raw,      ///< A map's channels as they are.
    sigmoid,  ///< Their sigmoids.
    other,    ///< Some other function of their cell. Then `numbers` has only a count and a start.
  };
  Form form = Form::other;
  HeadTensor numbers;
  Table table;
  int first_column = 0;
  Grid grid;
  bool is_map = false;  ///< The output is 1 x channels x rows x columns.
};

/// For each grid, the finest first, its branches in the order of the outputs. None unless every number of
/// every output is a function of one cell.
std::vector<std::vector<Branch>> find_branches(Probe& probe, const std::vector<ValueId>& outputs);

}  // namespace saccade::onnx
