// A function of each pair of numbers.
#pragma once

#include "runtime/graph/operations/common.h"

namespace saccade::op {

/// Two inputs, which broadcast as in NumPy.
struct Binary {
  hal::Binary::Kind kind = hal::Binary::Kind::add;
  hal::Activation activation;

  static constexpr const char* kName = "binary";

  Shape infer(const Operands& in) const {
    const Shape& a = in.first_of(2);
    return broadcast_of(a, in[1]);
  }

  void lower(Lowering& to) const {
    to.emit(hal::Binary{to.broadcast(0, 0), to.broadcast(1, 0), to.output(0), kind, activation});
  }
};

}  // namespace saccade::op
