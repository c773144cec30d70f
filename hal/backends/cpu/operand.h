// A view as the vector kernels see it.
#pragma once

#include <vector>

#include "hal/backends/cpu/kernels.h"
#include "hal/backends/host/launch.h"

namespace saccade::hal::cpu {

/// A tensor of `f32` or `i8`, from which matrices are cut along two of its axes.
class Operand {
 public:
  Operand() = default;
  /// `row` and `column` are steps of the view. Scales must not change along a row step that is taken.
  Operand(const View& view, Cell row, Cell column, host::HostMemory& memory);

  /// The matrix whose first element is `start`.
  Matrix at(int sample, Cell start = {0, 0}) const {
    Matrix matrix = matrix_;
    matrix.data += sample * sample_bytes_ + start.offset * (matrix.codes ? 1 : 4);
    if (!matrix.codes) return matrix;
    for (const float** table : {&matrix.scale, &matrix.zero_point, &matrix.gain, &matrix.offset})
      *table += start.channel;
    return matrix;
  }

 private:
  Matrix matrix_{};
  std::int64_t sample_bytes_ = 0;
};

/// Whether the view is one image of `f32` or `i8` whose channels are adjacent and whose rows are dense.
bool is_pixel_matrix(const View& view);

/// Such an image, with a row for each pixel.
Operand pixel_matrix(const View& image, host::HostMemory& memory);

/// A matrix of floats in scratch memory.
inline Matrix dense_matrix(float* data, std::int64_t columns) {
  return {reinterpret_cast<char*>(data), columns * 4, 4};
}

/// The images of a convolution or a pool, and what is done to its sums.
class WindowOperands {
 public:
  /// `op` is a Conv or a SlidingWindow, whose views satisfy `is_pixel_matrix`.
  template <class Op>
  WindowOperands(const Op& op, host::HostMemory& memory)
      : input_(pixel_matrix(op.input, memory)),
        output_(pixel_matrix(op.output, memory)),
        residual_(op.residual ? pixel_matrix(*op.residual, memory) : Operand()),
        multiplier_(place_floats(op.multiplier, op.output.dims[1], 1, memory)),
        bias_(place_floats(op.bias, op.output.dims[1], 0, memory)),
        activation_(op.activation),
        activate_last_(op.activate_last) {}

  Matrix input(int sample) const { return input_.at(sample); }
  Epilogue epilogue(int sample) const {
    return {multiplier_, bias_, activation_, output_.at(sample), residual_.at(sample), activate_last_};
  }

 private:
  /// `count` floats: `values`, or where there are none, copies of `otherwise`.
  static const float* place_floats(const std::vector<float>& values, std::int64_t count, float otherwise,
                                   host::HostMemory& memory);

  Operand input_, output_, residual_;
  const float *multiplier_, *bias_;
  Activation activation_;
  bool activate_last_;
};

/// An image in the fast layout with the dims and, for `i8`, the scales of `like`, in new zeroed memory.
View add_temporary(const View& like, Type type, host::HostMemory& memory);

/// While it lives, this thread takes denormal numbers for 0. Dead channels of trained networks are full of
/// them, and x86 processors multiply them a hundred times more slowly.
class FlushDenormals {
 public:
  explicit FlushDenormals(bool wanted);
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;
  ~FlushDenormals();

 private:
  unsigned saved_ = 0;
};

}  // namespace saccade::hal::cpu
