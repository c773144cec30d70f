// The kinds of operation, apart from hal/program/program.h so that kernels can name them. C++14.
#pragma once

namespace saccade {
namespace hal {

enum class Arithmetic {
  /// `weights`; padding is 0; `multiplier` is empty, meaning 1. With an `f16` input a backend may round
  /// the weights to FP16.
  floating,
  /// `codes` times the input's raw codes, summed exactly and converted to float. Padding reads as each
  /// channel's zero point. The input's scales and zero points are already folded into the rest.
  int8,
  /// `codes` of +1 or -1, times +1 where the input's real value is above 0 and -1 elsewhere, padding too.
  binary,
};

enum class PoolKind {
  max,
  average,         ///< Divides by the cells inside the image.
  average_padded,  ///< Divides by the cells inside the image and its stated padding.
};

enum class UnaryKind {
  activation,
  negate,
  abs,
  exp,
  log,
  sqrt,
  reciprocal,
  floor,
  ceil,
  round,
  truncate,
  tanh,
  erf,
  softplus,
  gelu,
  gelu_tanh,
  hard_mish,
  affine,        ///< alpha * x + beta
  hard_sigmoid,  ///< clamp(alpha * x + beta, 0, 1)
  elu,           ///< beta * (x > 0 ? x : alpha * (e^x - 1))
};

enum class BinaryKind {
  add,
  subtract,
  multiply,
  divide,
  power,
  min,
  max,
  prelu,
  mod,
  fmod,
  equal,
  less,
  greater
};

enum class ReduceKind { sum, mean, min, max, sum_of_squares, arg_max, arg_min };

}  // namespace hal
}  // namespace saccade
