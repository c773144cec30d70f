// The network's input, and snapshots, from frames.

#include "hal/backends/cuda/kernels/sampler.cuh"

namespace saccade {
namespace hal {
namespace cuda {
namespace {

constexpr int kThreads = kPictureColumns * kPictureRows / kPictureRowsEach;

/// The strip that is this thread's by its place in the grid.
struct OwnStrip : Strip {
  SACCADE_DEVICE OwnStrip(const Source& s, float fill)
      : Strip(s, blockIdx.x * kPictureColumns + threadIdx.x % kPictureColumns,
              blockIdx.y * kPictureRows + threadIdx.x / kPictureColumns * kPictureRowsEach, fill) {}

  /// Calls `put(pixel, row)` for each. The pixel is -1 outside the picture.
  template <class Put>
  SACCADE_DEVICE void each(int width, int height, Put put) const {
#pragma unroll
    for (int i = 0; i < kPictureRowsEach; ++i)
      put((x < width) & (top + i < height) ? (top + i) * width + x : -1, i);
  }
};

template <int Slots>
__global__ void __launch_bounds__(kThreads, 6) preprocess(const PreprocessParams<Slots> p) {
  await_inputs();
  char* output = anew(p.output + blockIdx.z * p.sample_bytes);
  const OwnStrip strip(p.sources[blockIdx.z], p.normaliser.fill);
  if (p.type == Type::i8) {
    uint32_t words[kPictureRowsEach];
    strip.encode(p.normaliser, words);
    strip.each(p.width, p.height, [&](int pixel, int row) {
      store_pixel({output, 4}, pixel, Words<1>{{words[row]}});
    });
    return;
  }
  strip.each(p.width, p.height, [&](int pixel, int row) {
    float v[3];
    p.normaliser(strip.colours[row], v);
    if (p.normaliser.channels == 1) v[1] = v[2] = 0;
    if (p.type == Type::f16)
      store_pixel({output, 8}, pixel, Words<2>{{pack_halves(v[0], v[1]), pack_halves(v[2], 0)}});
    else
      store_pixel({output, 16}, pixel,
                  Words<4>{{__float_as_uint(v[0]), __float_as_uint(v[1]), __float_as_uint(v[2]), 0}});
  });
}

__global__ void __launch_bounds__(kThreads, 2) snapshot(const SnapshotParams p) {
  const OwnStrip strip(p.source, 0);
  strip.each(p.width, p.height, [&](int pixel, int row) {
    if (pixel < 0) return;
    const Rgb colour = strip.colours[row];
    uint8_t* to = p.rgb + 3 * static_cast<int64_t>(pixel);
    to[0] = static_cast<uint8_t>(colour.r + 0.5F);
    to[1] = static_cast<uint8_t>(colour.g + 0.5F);
    to[2] = static_cast<uint8_t>(colour.b + 0.5F);
  });
}

}  // namespace

Kernel preprocess_kernel(int slots) {
  return slots == kFewSlots ? reinterpret_cast<Kernel>(preprocess<kFewSlots>)
                            : reinterpret_cast<Kernel>(preprocess<kManySlots>);
}

Kernel snapshot_kernel() { return reinterpret_cast<Kernel>(snapshot); }

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
