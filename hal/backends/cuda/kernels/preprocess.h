// The kernels that read frames. C++14.
#pragma once

#include "hal/backends/cuda/kernels/common.h"
#include "hal/portable/pixels.h"

namespace saccade {
namespace hal {
namespace cuda {

/// A block makes this many columns and rows of one picture, with a thread for every kPictureRowsEach rows.
constexpr int kPictureColumns = 32, kPictureRows = 32, kPictureRowsEach = 8;
constexpr int kPictureThreads = kPictureColumns * kPictureRows / kPictureRowsEach;

/// The table of frames is the kernel's parameter, which the host rewrites before each launch. The graph thus
/// holds no frame's address, and needs no copy before it starts.
template <int Slots>
struct PreprocessParams {
  char* output;
  int64_t sample_bytes;
  int width, height;
  Type type;
  Normaliser normaliser;
  Source sources[Slots];
};

/// Parameters are limited to 4 KB, and short ones are quicker to launch.
constexpr int kFewSlots = 4, kManySlots = 32;
Kernel preprocess_kernel(int slots, Type type);

struct SnapshotParams {
  uint8_t* rgb;
  int width, height;
  Source source;
};
Kernel snapshot_kernel();

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
