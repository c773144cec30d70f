// The kernels that turn a detection head into boxes. C++14.
#pragma once

#include "hal/backends/cuda/kernels/common.h"
#include "hal/portable/extras.h"

namespace saccade {
namespace hal {
namespace cuda {

/// What decoding leaves for suppression, for each sample.
struct Candidates {
  struct Tally {
    int count;  ///< It goes on past `capacity`.
    int overflowed;
  };
  Tally* tallies;  ///< Suppression clears them for the next run.
  uint64_t* keys;  ///< `capacity` each, which is a power of two.
  Corners* boxes;  ///< `anchors` each. Only those with a candidate are written.
  const uint8_t* class_enabled;
  int capacity, anchors, classes;
  float threshold;
};

/// A level whose numbers may have been written only for its live cells: see hal/lower/gated_head.h.
struct SparseLevel : Level {
  const uint8_t* live;  ///< A byte for each cell of the batch; or null, when all are.

  SACCADE_PORTABLE bool is_live(int sample, Anchor a) const {
    return live == nullptr || live[(sample * rows + a.row) * columns + a.column] != 0;
  }
};

/// One level of the head.
struct DecodeParams {
  SparseLevel level;
  Candidates candidates;
  float score_floor, objectness_floor;  ///< Numbers up to these cannot pass, so no sigmoid is taken of them.
  bool vectors;                         ///< An anchor's scores can be loaded four at a time.
  int block_anchors;
};
constexpr int kDecodeThreads = 256, kDecodeSharers = 4;
/// Without objectness, a block has kDecodeSharers threads for each anchor. With it, any number of anchors up
/// to one for each thread.
Kernel decode_kernel(bool objectness);

/// One block for each sample.
struct SuppressParams {
  Candidates candidates;
  Suppression rule;
  const SparseLevel* levels;
  int level_count;
  Box* kept;       ///< `max_detections` each.
  int* seen;       ///< `classes` each.
  Pixels results;  ///< A ResultHeader and its boxes each.
};
constexpr int kSuppressThreads = 512;
Kernel suppress_kernel();

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
