// Picking values by index.
#pragma once

#include "runtime/graph/operations/common.h"

namespace saccade::op {

/// Inputs: data, then indices of the same rank, whose shape the output takes (ONNX's GatherElements).
struct Gather {
  int axis = 0;

  static constexpr const char* kName = "gather";

  Shape infer(const Operands& in) const {
    const Shape& data = in.first_of(2);
    const Shape& indices = in[1];
    const std::size_t picked = in.axis(axis);
    bool fits = data.size() == indices.size();
    for (std::size_t i = 0; fits && i < data.size(); ++i) fits = i == picked || indices[i] <= data[i];
    require(fits, "indices of {} do not fit {}", to_string(indices), to_string(data));
    return indices;
  }

  void lower(Lowering& to) const { to.emit(hal::Gather{to.input(0), to.input(1), to.output(0), axis}); }
};

}  // namespace saccade::op
