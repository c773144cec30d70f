// The gradient of pooling, for FP32 images: each window hands its gradient back to its own cells.
#include <algorithm>

#include "hal/backends/cpu/plan.h"

namespace saccade::hal::cpu {
namespace {

/// The compiler's own vectors, since this is bound by memory and needs no wider ones.
using FourFloats = float __attribute__((vector_size(16)));
using FourInts = int __attribute__((vector_size(16)));

/// A task takes a cache line of each pixel, so tasks share no cell however the windows overlap.
class PoolScatter {
 public:
  static constexpr int kVectors = 4, kChannels = 4 * kVectors;

  PoolScatter(const PoolGradientKernel& bound, int sample, int first_channel)
      : bound_(bound),
        sample_(sample),
        first_channel_(first_channel),
        vectors_(std::min(kVectors, (bound.input.channels - first_channel) / 4)) {}

  void run() {
    for (int y = 0; y < bound_.output.height; ++y)
      for (int x = 0; x < bound_.output.width; ++x)
        std::fill_n(pixel(bound_.output, y, x), vectors_, FourFloats{});
    for (int y = 0; y < bound_.gradient.height; ++y) {
      for (int x = 0; x < bound_.gradient.width; ++x) {
        if (bound_.kind == PoolKind::max)
          give_to_maximum(y, x);
        else
          share_out(y, x);
      }
    }
  }

 private:
  FourFloats* pixel(const ImageTensor& image, int y, int x) const {
    const std::int64_t offset =
        y * image.steps.along[2].offset + x * image.steps.along[3].offset + first_channel_;
    return reinterpret_cast<FourFloats*>(image.elements<float>(sample_) + offset);
  }

  /// Calls `visit(y, x, number)` for a window's cells in the image, numbered from 0.
  template <class Visit>
  void for_each_cell(int pooled_y, int pooled_x, Visit visit) const {
    const Window& w = bound_.window;
    int number = 0;
    for (int row = 0, y = pooled_y * w.stride_y - w.pad_top; row < w.height; ++row, y += w.dilation_y)
      for (int column = 0, x = pooled_x * w.stride_x - w.pad_left; column < w.width;
           ++column, x += w.dilation_x)
        if (bound_.input.contains(y, x)) visit(y, x, number++);
  }

  void give_to_maximum(int pooled_y, int pooled_x) const {
    FourFloats best[kVectors] = {};
    FourInts place[kVectors] = {};
    for_each_cell(pooled_y, pooled_x, [&](int y, int x, int number) {
      const FourFloats* values = pixel(bound_.input, y, x);
      for (int v = 0; v < vectors_; ++v) {
        const FourInts better = number == 0 ? ~FourInts{} : values[v] > best[v];
        best[v] = better ? values[v] : best[v];
        place[v] = better ? FourInts{} + number : place[v];
      }
    });
    const FourFloats* whole = pixel(bound_.gradient, pooled_y, pooled_x);
    for_each_cell(pooled_y, pooled_x, [&](int y, int x, int number) {
      FourFloats* sums = pixel(bound_.output, y, x);
      for (int v = 0; v < vectors_; ++v) sums[v] += place[v] == number ? whole[v] : FourFloats{};
    });
  }

  void share_out(int pooled_y, int pooled_x) const {
    const FourFloats* whole = pixel(bound_.gradient, pooled_y, pooled_x);
    const float share = 1 / static_cast<float>(std::max(1, bound_.divisor(pooled_y, pooled_x)));
    for_each_cell(pooled_y, pooled_x, [&](int y, int x, int /*number*/) {
      FourFloats* sums = pixel(bound_.output, y, x);
      for (int v = 0; v < vectors_; ++v) sums[v] += whole[v] * share;
    });
  }

  const PoolGradientKernel& bound_;
  int sample_, first_channel_, vectors_;
};

}  // namespace

Plan plan(const PoolGradient& op, const Kernels& /*kernels*/, const host::Context& context) {
  for (const View* view : {&op.input, &op.gradient, &op.output})
    if (view->type != Type::f32 || !is_fast_image(*view) || view->dims[1] % 4 != 0) return {};
  const auto run = [&pool = context.pool, bound = op.bind(context.memory).kernel](host::Sample& sample) {
    pool.run((bound.input.channels + PoolScatter::kChannels - 1) / PoolScatter::kChannels,
             [&](std::int64_t task, int /*thread*/) {
               PoolScatter(bound, sample.index, static_cast<int>(task) * PoolScatter::kChannels).run();
             });
  };
  return host::Launch{run, "scatter", ""};
}

}  // namespace saccade::hal::cpu
