// Convolutions: chooses their kernels, and brings unusual ones into a form that those take.
#include <algorithm>

#include "hal/backends/cpu/plan.h"
#include "hal/backends/cpu/sliding_window.h"
#include "hal/backends/cpu/space_to_depth.h"
#include "hal/backends/cpu/winograd.h"

namespace saccade::hal::cpu {
namespace {

/// Sums of so many INT8 products are exact in a float.
constexpr int kMostDepthwiseCells = 1024;

host::Launch launch_sliding_window(const Conv& op, SlidingWindow sliding, std::string variant,
                                   const char* instruction, const Kernels& kernels,
                                   const host::Context& context) {
  sliding.residual = op.residual;
  sliding.multiplier = op.multiplier;
  sliding.bias = op.bias;
  sliding.activation = op.activation;
  sliding.activate_last = op.activate_last;
  sliding.flush_denormals = op.arithmetic == Arithmetic::floating;
  return {plan_sliding_window(sliding, kernels, context), std::move(variant), instruction};
}

host::Launch plan_dense(const Conv& op, const Kernels& kernels, const host::Context& context) {
  const Multiplier& multiplier = op.arithmetic == Arithmetic::floating ? kernels.floats
                                 : op.arithmetic == Arithmetic::int8   ? kernels.codes
                                                                       : kernels.signs;
  const int inputs = static_cast<int>(op.input.dims[1] / op.groups);
  const Word word = multiplier.word;
  SlidingWindow sliding{op.input,        op.output, std::nullopt, op.window, inputs, words_for(inputs, word),
                        multiplier.stage};
  sliding.stage_only_copies = word == Word::four_codes || (word == Word::real && op.input.type == Type::f32);
  sliding.padding = pack_padding(op, word);
  sliding.panels = pack_panels(op, multiplier, kernels.lanes, context);
  std::string variant = "direct_" + std::to_string(sliding.panels.front().width);
  return launch_sliding_window(op, std::move(sliding), std::move(variant), multiplier.instruction, kernels,
                               context);
}

host::Launch plan_depthwise(const Conv& op, const Kernels& kernels, const host::Context& context) {
  const bool codes = op.arithmetic == Arithmetic::int8;
  SlidingWindow sliding = channelwise_window(op.input, op.output, op.window, kernels.depthwise, 0, kernels);
  if (codes) {
    sliding.stage = kernels.stage_raw_codes;
    for (int c = 0; c < op.groups; ++c)
      sliding.padding[c] = bit_cast<std::uint32_t>(static_cast<float>(zero_point_of(op.input, c)));
  }
  const std::int64_t cells = std::int64_t{op.window.height} * op.window.width;
  for (Panel& panel : sliding.panels) {
    float* packed = context.memory.allocate<float>((1 + cells) * kChannelGroup);
    for (std::int64_t c = 0; c < panel.channels; ++c) {
      for (std::int64_t cell = 0, at = (panel.first_channel + c) * cells; cell < cells; ++cell, ++at)
        packed[(1 + cell) * kChannelGroup + c] =
            codes ? static_cast<float>((*op.codes)[at]) : (*op.weights)[at];
    }
    panel.weights = reinterpret_cast<const char*>(packed);
  }
  return launch_sliding_window(op, std::move(sliding), "depthwise", kernels.floats.instruction, kernels,
                               context);
}

host::Launch plan_regular(const Conv& op, const Kernels& kernels, const host::Context& context) {
  const bool depthwise = op.groups > 1 && op.groups == op.input.dims[1] && op.groups == op.output.dims[1] &&
                         op.arithmetic != Arithmetic::binary &&
                         op.window.height * op.window.width <= kMostDepthwiseCells;
  if (suits_winograd(op, kernels, context.shuffle)) return plan_winograd(op, kernels, context);
  if (Plan stem = plan_space_to_depth(op, kernels, context)) return std::move(*stem);
  return depthwise ? plan_depthwise(op, kernels, context) : plan_dense(op, kernels, context);
}

/// The main launch, between others.
host::Launch surround(std::vector<host::Launch> before, host::Launch main, std::vector<host::Launch> after) {
  main.run = [before = std::move(before), run = std::move(main.run),
              after = std::move(after)](host::Sample& sample) {
    for (const host::Launch& launch : before) launch.run(sample);
    run(sample);
    for (const host::Launch& launch : after) launch.run(sample);
  };
  return main;
}

/// Tensors of other layouts, and of FP16, go through copies.
host::Launch plan_with_copies(Conv op, const Kernels& kernels, const host::Context& context) {
  std::vector<host::Launch> before, after;
  const auto replace = [&](View& view, bool output) {
    if (is_pixel_matrix(view)) return;
    const View copy = add_temporary(view, view.type == Type::i8 ? Type::i8 : Type::f32, context.memory);
    (output ? after : before)
        .push_back(plan_fast({"", output ? Copy{copy, view} : Copy{view, copy}}, context));
    view = copy;
  };
  replace(op.input, false);
  if (op.residual) replace(*op.residual, false);
  replace(op.output, true);
  host::Launch main = plan_regular(op, kernels, context);
  if (before.empty() && after.empty()) return main;
  main.variant += "_copied";
  return surround(std::move(before), std::move(main), std::move(after));
}

}  // namespace

Plan plan(const Conv& op, const Kernels& kernels, const host::Context& context) {
  if (op.input.dims[0] != 1 || !can_slide(op.input, op.output, op.window)) return {};
  return plan_with_copies(op, kernels, context);
}

/// A convolution, with the window turned round, of the input spread out among zeros.
Plan plan(const Deconv& op, const Kernels& kernels, const host::Context& context) {
  constexpr int kMostSpread = 64;
  const Window& w = op.window;
  if (op.input.dims[0] != 1 || std::int64_t{w.stride_y} * w.stride_x > kMostSpread ||
      element_count(op.input) == 0)
    return {};
  View spread = op.input;
  spread.dims[2] = (spread.dims[2] - 1) * w.stride_y + 1;
  spread.dims[3] = (spread.dims[3] - 1) * w.stride_x + 1;
  const Window turned{w.height,
                      w.width,
                      1,
                      1,
                      (w.height - 1) * w.dilation_y - w.pad_top,
                      (w.width - 1) * w.dilation_x - w.pad_left,
                      w.dilation_y,
                      w.dilation_x};
  if (!can_slide(spread, op.output, turned)) return {};
  spread = add_temporary(spread, Type::f32, context.memory);
  View sparse = spread;
  sparse.dims = op.input.dims;
  sparse.strides[2] *= w.stride_y;
  sparse.strides[3] *= w.stride_x;

  const std::int64_t cells = std::int64_t{w.height} * w.width, inputs = op.input.dims[1] / op.groups;
  const auto weights = std::make_shared<std::vector<float>>(op.weights->size());
  for (std::int64_t output = 0; output < op.output.dims[1]; ++output)
    for (std::int64_t cell = 0; cell < cells; ++cell)
      std::copy_n(op.weights->data() + (output * cells + cell) * inputs, inputs,
                  weights->data() + (output * cells + cells - 1 - cell) * inputs);
  const Conv conv{spread,  op.output, std::nullopt, turned,  op.groups,    Arithmetic::floating,
                  weights, nullptr,   {},           op.bias, op.activation};
  return surround({cpu::plan_fast({"", Copy{op.input, sparse}}, context)},
                  plan_with_copies(conv, kernels, context), {});
}

}  // namespace saccade::hal::cpu
