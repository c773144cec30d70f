// Broadcasting.
#pragma once

#include "runtime/graph/operations/common.h"

namespace saccade::op {

/// Broadcasts the input against `dims` as in NumPy.
struct Expand {
  Shape dims;

  static constexpr const char* kName = "expand";

  Shape infer(const Operands& in) const { return broadcast_of(in.first_of(1), dims); }
};

}  // namespace saccade::op
