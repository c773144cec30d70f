// The network's input, and snapshots, from frames.

#include "hal/backends/cuda/kernels/sampler.cuh"

namespace saccade {
namespace hal {
namespace cuda {
namespace {

/// The pixels that are this thread's by its place in the grid.
struct OwnPixels {
  int x = blockIdx.x * kPictureColumns + threadIdx.x % kPictureColumns;
  int top = blockIdx.y * kPictureRows + threadIdx.x / kPictureColumns * kPictureRowsEach;

  /// Calls `put(pixel, row)` for each. The pixel is -1 outside the picture.
  template <class Put>
  SACCADE_DEVICE void each(int width, int height, Put put) const {
#pragma unroll
    for (int i = 0; i < kPictureRowsEach; ++i)
      put((x < width) & (top + i < height) ? (top + i) * width + x : -1, i);
  }
};

SACCADE_DEVICE Rgb in_levels(Rgb colour) {
  return {colour.r * kLevels, colour.g * kLevels, colour.b * kLevels};
}

template <int Slots, bool Codes>
__global__ void __launch_bounds__(kPictureThreads, 6) preprocess(const PreprocessParams<Slots> p) {
  const OwnPixels own;
  const Strip strip(p.sources[blockIdx.z], own.x, own.top);
  await_inputs();
  char* output = anew(p.output + blockIdx.z * p.sample_bytes);
  if (Codes) {
    uint32_t words[kPictureRowsEach];
    strip.encode(p.normaliser, words);
    own.each(p.width, p.height, [&](int pixel, int row) {
      store_pixel({output, 4}, pixel, Words<1>{{words[row]}});
    });
    return;
  }
  Colours colours;
  strip.sample(p.normaliser.fill, colours);
  own.each(p.width, p.height, [&](int pixel, int row) {
    float v[3];
    p.normaliser(in_levels(colours[row]), v);
    if (p.normaliser.channels == 1) v[1] = v[2] = 0;
    if (p.type == Type::f16)
      store_pixel({output, 8}, pixel, Words<2>{{pack_halves(v[0], v[1]), pack_halves(v[2], 0)}});
    else
      store_pixel({output, 16}, pixel,
                  Words<4>{{__float_as_uint(v[0]), __float_as_uint(v[1]), __float_as_uint(v[2]), 0}});
  });
}

__global__ void __launch_bounds__(kPictureThreads, 2) snapshot(const SnapshotParams p) {
  const OwnPixels own;
  Colours colours;
  Strip(p.source, own.x, own.top).sample(0, colours);
  own.each(p.width, p.height, [&](int pixel, int row) {
    if (pixel < 0) return;
    const Rgb colour = in_levels(colours[row]);
    uint8_t* to = p.rgb + 3 * static_cast<int64_t>(pixel);
    to[0] = static_cast<uint8_t>(colour.r + 0.5F);
    to[1] = static_cast<uint8_t>(colour.g + 0.5F);
    to[2] = static_cast<uint8_t>(colour.b + 0.5F);
  });
}

template <int Slots>
Kernel preprocess_to(Type type) {
  return reinterpret_cast<Kernel>(type == Type::i8 ? preprocess<Slots, true> : preprocess<Slots, false>);
}

}  // namespace

Kernel preprocess_kernel(int slots, Type type) {
  return slots == kFewSlots ? preprocess_to<kFewSlots>(type) : preprocess_to<kManySlots>(type);
}

Kernel snapshot_kernel() { return reinterpret_cast<Kernel>(snapshot); }

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
