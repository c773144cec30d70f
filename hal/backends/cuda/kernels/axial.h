// Top-k and reductions, with many threads for each row. C++14.
#pragma once

#include "hal/backends/cuda/kernels/common.h"
#include "hal/portable/axial.h"

namespace saccade {
namespace hal {
namespace cuda {

/// The grid is rows x samples.
struct SelectParams {
  static constexpr int kThreads = 512, kMostKept = 2048;

  TopKKernel rows;  ///< Its walk counts through the rows, and leaves their axis out.
};
Kernel select_kernel();

/// A block computes kThreads / team outputs, and the grid has a row of blocks for each sample.
struct TeamReduceParams {
  static constexpr int kThreads = 256;

  ReduceKernel plain;  ///< Of a kind that gives no index. What it reduces is one run, with one step.
  int outputs;
  int team;  ///< The threads that share an output: a power of two.
  /// A team's threads are neighbours where its elements are, and otherwise those of neighbouring outputs are.
  bool adjacent;
};
Kernel team_reduce_kernel();

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
