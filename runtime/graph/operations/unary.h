// A function of each number.
#pragma once

#include "runtime/graph/operations/common.h"

namespace saccade::op {

struct Unary {
  hal::Unary::Kind kind = hal::Unary::Kind::activation;
  hal::Activation activation;
  float alpha = 1, beta = 0;

  static constexpr const char* kName = "unary";

  Shape infer(const Operands& in) const { return in.first_of(1); }

  void lower(Lowering& to) const {
    to.emit(hal::Unary{to.input(0), to.output(0), kind, activation, alpha, beta});
  }
};

}  // namespace saccade::op
