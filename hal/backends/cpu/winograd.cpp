#include "hal/backends/cpu/winograd.h"

#include <algorithm>
#include <array>

#include "hal/backends/cpu/operand.h"
#include "hal/backends/cpu/packing.h"

namespace saccade::hal::cpu {
namespace {

constexpr int kPlanes = 16;
/// Planes are kept a cache line more than their size apart, or they would all fall in the same sets of the
/// cache.
constexpr int kSkew = 16;
constexpr int kSumsPlane = kTilePixels * kMaxTileVectors * kMaxLanes + kSkew;

std::array<float, 4> spread_filter(float a, float b, float c) {
  return {a, (a + b + c) * 0.5F, (a - b + c) * 0.5F, c};
}

/// The same convolution with a 4x4 window of transformed weights: a cell for each plane.
Conv transformed(Conv op) {
  const std::int64_t inputs = op.input.dims[1], outputs = op.output.dims[1];
  const auto weights = std::make_shared<std::vector<float>>(outputs * kPlanes * inputs);
  for (std::int64_t output = 0; output < outputs; ++output) {
    for (std::int64_t input = 0; input < inputs; ++input) {
      const float* from = op.weights->data() + output * 9 * inputs + input;
      float* to = weights->data() + output * kPlanes * inputs + input;
      const auto along = [&](int first) {
        return spread_filter(from[first * inputs], from[(first + 1) * inputs], from[(first + 2) * inputs]);
      };
      const std::array<float, 4> top = along(0), middle = along(3), bottom = along(6);
      for (int column = 0; column < 4; ++column) {
        const std::array<float, 4> down = spread_filter(top[column], middle[column], bottom[column]);
        for (int row = 0; row < 4; ++row) to[(4 * row + column) * inputs] = down[row];
      }
    }
  }
  op.weights = weights;
  op.window = {4, 4};
  return op;
}

class Winograd {
 public:
  Winograd(const Conv& op, const Kernels& kernels, const host::Context& context)
      : kernels_(kernels),
        memory_(context.memory),
        pool_(context.pool),
        operands_(op, memory_),
        panels_(pack_panels(transformed(op), kernels.floats, kernels.lanes, context)),
        window_(op.window),
        channels_(static_cast<int>(op.input.dims[1])),
        zeros_(memory_.allocate<float>(channels_)),
        height_(op.input.dims[2]),
        width_(op.input.dims[3]),
        output_height_(op.output.dims[2]),
        output_width_(op.output.dims[3]),
        across_((output_width_ + 1) / 2),
        patches_(across_ * ((output_height_ + 1) / 2)),
        pitch_((channels_ + kMaxLanes - 1) / kMaxLanes * kMaxLanes),
        // A block reads every weight. Where they outgrow the second-level cache, it must be longer.
        block_(op.weights->size() > 64 * 1024 ? 2 * kTilePixels : kTilePixels),
        plane_(block_ * pitch_ + kSkew),
        staged_(pool_.threads()) {
    memory_.reserve_scratch(sizeof(float) * kPlanes * (kSumsPlane + plane_));
  }

  void operator()(host::Sample& sample) {
    const Matrix input = operands_.input(sample.index);
    epilogue_ = operands_.epilogue(sample.index);
    std::fill(staged_.begin(), staged_.end(), Staged());
    const auto panels = static_cast<std::int64_t>(panels_.size());
    pool_.run((patches_ + block_ - 1) / block_ * panels, [&](std::int64_t task, int thread) {
      run_panel(input, task / panels * block_, panels_[task % panels], thread);
    });
  }

 private:
  struct alignas(64) Staged {
    std::int64_t first = -1;
  };

  void spread(const Matrix& input, std::int64_t first, int count, float* to) const {
    for (std::int64_t patch = first; patch < first + count; ++patch, to += pitch_) {
      const std::int64_t top = patch / across_ * 2 - window_.pad_top,
                         left = patch % across_ * 2 - window_.pad_left;
      const float* pixels[kPlanes];
      const float** next = pixels;
      for (std::int64_t y = top; y < top + 4; ++y)
        for (std::int64_t x = left; x < left + 4; ++x)
          *next++ = y >= 0 && y < height_ && x >= 0 && x < width_
                        ? reinterpret_cast<const float*>(input.data + (y * width_ + x) * input.row)
                        : zeros_;
      kernels_.spread_patch(pixels, channels_, to, plane_);
    }
  }

  void multiply(const Panel& panel, const float* planes, int count, float* sums) const {
    std::int32_t rows[kTilePixels];
    for (int i = 0; i < kTilePixels; ++i) rows[i] = 4 * std::min(i, count - 1) * pitch_;
    const std::int32_t run = 0;
    for (std::int64_t p = 0; p < kPlanes; ++p)
      panel.multiply({reinterpret_cast<const char*>(planes + p * plane_), rows, count, &run, 1, channels_,
                      panel.weights + 4 * p * channels_ * panel.width, sums + p * kSumsPlane});
    kernels_.gather_planes(sums, count * panel.width, kSumsPlane);
  }

  /// Finishes `count` patches of one row of patches. Each of their four corners is a row of every other
  /// pixel.
  void finish(const Panel& panel, std::int64_t first, int count, const float* sums) const {
    for (int corner = 0; corner < 4; ++corner, sums += kSumsPlane) {
      const std::int64_t y = first / across_ * 2 + corner / 2, x = first % across_ * 2 + corner % 2;
      const auto inside = static_cast<int>(std::min<std::int64_t>(count, (output_width_ - x + 1) / 2));
      if (y >= output_height_ || inside == 0) continue;
      Epilogue epilogue = epilogue_;
      for (Matrix* matrix : {&epilogue.output, &epilogue.residual}) {
        matrix->data += (y * output_width_ + x) * matrix->row;
        matrix->row *= 2;
      }
      kernels_.apply_epilogue(epilogue, {0, inside, panel.first_channel, panel.channels}, sums, panel.width);
    }
  }

  void run_panel(const Matrix& input, std::int64_t first, const Panel& panel, int thread) {
    const FlushDenormals flush(true);
    auto* sums = static_cast<float*>(memory_.scratch(thread));
    float* planes = sums + std::int64_t{kPlanes} * kSumsPlane;
    const auto count = static_cast<int>(std::min<std::int64_t>(block_, patches_ - first));
    if (staged_[thread].first != first) spread(input, first, count, planes);
    staged_[thread].first = first;
    for (int done = 0; done < count; done += kTilePixels) {
      const int patches = std::min(kTilePixels, count - done);
      multiply(panel, planes + std::int64_t{done} * pitch_, patches, sums);
      for (int i = 0, length = 0; i < patches; i += length) {
        const std::int64_t patch = first + done + i;
        length = static_cast<int>(std::min<std::int64_t>(patches - i, across_ - patch % across_));
        finish(panel, patch, length, sums + std::int64_t{i} * panel.width);
      }
    }
  }

  Kernels kernels_;
  host::HostMemory& memory_;
  host::ThreadPool& pool_;
  WindowOperands operands_;
  Epilogue epilogue_{};  ///< Of the sample that is running.
  std::vector<Panel> panels_;
  Window window_;
  int channels_;
  const float* zeros_;
  std::int64_t height_, width_, output_height_, output_width_;
  std::int64_t across_, patches_;
  int pitch_, block_, plane_;
  std::vector<Staged> staged_;
};

}  // namespace

bool suits_winograd(const Conv& op, unsigned shuffle) {
  const Window& w = op.window;
  if (op.arithmetic != Arithmetic::floating || op.input.type != Type::f32 || op.groups != 1 ||
      w.height != 3 || w.width != 3 || std::max({w.stride_y, w.stride_x, w.dilation_y, w.dilation_x}) != 1)
    return false;
  if (shuffle != 0) return shuffle / 21 % 2 == 0;
  // With fewer channels the transforms cost what they save. With more, or on a small map, the time goes in
  // fetching weights, which have grown by 16/9.
  const std::int64_t inputs = op.input.dims[1], pixels = op.output.dims[2] * op.output.dims[3];
  return inputs >= 16 && inputs <= 256 && op.output.dims[1] >= 16 && pixels >= 8 * kTilePixels;
}

host::Launch plan_winograd(const Conv& op, const Kernels& kernels, const host::Context& context) {
  return {Winograd(op, kernels, context), "winograd", kernels.floats.instruction};
}

}  // namespace saccade::hal::cpu
