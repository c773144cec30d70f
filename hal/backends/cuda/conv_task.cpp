// Dense and depthwise convolutions: the instruction, the packed weights, and the launch.
#include <algorithm>
#include <cstring>
#include <utility>

#include "hal/backends/cuda/conv_tuning.h"
#include "hal/backends/cuda/cost.h"
#include "hal/backends/cuda/device.h"
#include "hal/backends/cuda/epilogue.h"
#include "hal/backends/cuda/spatial_grid.h"
#include "hal/backends/cuda/tail.h"
#include "hal/portable/tensor.h"

namespace saccade::hal::cuda {
namespace {

/// A grouped layer runs as a dense one with zeros between its groups, up to this size.
constexpr std::int64_t kMaxSpreadWeights = std::int64_t{1} << 23;

ConvShape shape_of(const FusedConv& fused, Multiply multiply, const Planning& planning) {
  const Conv& conv = fused.conv;
  const auto dim = [](const View& view, int axis) { return static_cast<int>(view.dims[axis]); };
  const int size = size_of(conv.input.type), shrink = fused.upsampled ? 2 : 1;
  return {multiply,
          planning.options.batch,
          dim(conv.input, 2),
          dim(conv.input, 3),
          dim(conv.input, 1) * size,
          conv.input.strides[3] * size < kUnit,
          conv.window,
          fused.pooled,
          dim(conv.output, 2) / shrink,
          dim(conv.output, 3) / shrink,
          dim(conv.output, 1),
          conv.output.type,
          conv.residual.has_value(),
          conv.activation.kind,
          has_usual_epilogue(fused),
          gives_logits(conv) && !fused.pooled && !fused.upsampled,
          fused.doubling ? static_cast<int>(fused.doubling->whole.offset - conv.input.offset) : 0,
          fused.doubling ? dim(fused.doubling->whole, 1) : 0,
          fused.unpooled.has_value(),
          fused.tail ? dim(fused.tail->output, 1) : 0,
          fused.only_tail_stored,
          planning.lanes > 1};
}

/// Writes one output channel's weights for one tap as the kernel's type, at their input channels' places.
void convert_tap(const FusedConv& fused, int channel, int tap, char* to) {
  const Conv& conv = fused.conv;
  const int count = fused.input_channels / conv.groups;
  const int first = channel / static_cast<int>(conv.output.dims[1] / conv.groups) * count;
  const std::size_t from =
      (static_cast<std::size_t>(channel) * conv.window.height * conv.window.width + tap) * count;
  if (conv.arithmetic == Conv::Arithmetic::binary) {
    for (int c = 0; c < count; ++c)
      to[c / 8] = static_cast<char>(to[c / 8] | ((*conv.codes)[from + c] > 0 ? 1 << c % 8 : 0));
  } else if (conv.arithmetic == Conv::Arithmetic::int8) {
    std::memcpy(to + first, conv.codes->data() + from, count);
  } else if (conv.input.type == Type::f32) {
    std::memcpy(to + first * sizeof(float), conv.weights->data() + from, count * sizeof(float));
  } else {
    for (int c = 0; c < count; ++c) {
      const std::uint16_t half = float_to_half((*conv.weights)[from + c]);
      std::memcpy(to + (first + c) * sizeof half, &half, sizeof half);
    }
  }
}

/// The layout of ConvParams::weights. A group's channels are shuffled so that the columns which `mma` leaves
/// with one thread are neighbours in memory, and can be stored without passing through shared memory.
std::vector<char> pack_weights(const FusedConv& fused, const ConvShape& shape,
                               const std::vector<int>& order) {
  const int width = static_cast<int>(order.size()), groups = ceil_div(shape.channels, width),
            units = shape.sum_units();
  const int columns = shape.window.width, taps = shape.window.height * shape.window_units();
  const int pixel_bytes =
      shape.narrow ? 4 * size_of(fused.conv.input.type) : ceil_div(shape.channel_bytes, kUnit) * kUnit;
  const std::size_t row_bytes = shape.narrow ? shape.window_units() * kUnit : columns * pixel_bytes;
  std::vector<char> packed(static_cast<std::size_t>(groups) * units * width * kUnit),
      filter(shape.window.height * row_bytes);
  const bool paired = shape.paired();
  const int channel_units = ceil_div(pixel_bytes, kUnit);
  for (int slot = 0; slot < groups * width; ++slot) {
    const int group = slot / width, column = slot % width;
    const int channel = group * width + order[place_of_column(column, width)];
    if (channel >= shape.channels) continue;
    std::fill(filter.begin(), filter.end(), 0);
    for (int tap = 0; tap < shape.window.height * columns; ++tap)
      convert_tap(fused, channel, tap,
                  &filter[tap / columns * row_bytes + static_cast<std::size_t>(tap % columns) * pixel_bytes]);
    char* to = &packed[static_cast<std::size_t>(group) * units * width * kUnit];
    for (std::size_t unit = 0; unit < static_cast<std::size_t>(channel_units); ++unit)
      for (std::size_t tap = 0; tap < static_cast<std::size_t>(taps); ++tap) {
        const std::size_t place = paired ? (unit / 2 * taps + tap) * 2 + unit % 2 : unit * taps + tap;
        const char* from = &filter[(tap * channel_units + unit) * kUnit];
        if (shape.multiply != Multiply::int8_wmma)
          std::memcpy(to + (place * width + column) * kUnit, from, kUnit);
        else
          for (int word = 0; word < 4; ++word)
            std::memcpy(
                to + place / 2 * width * 2 * kUnit + lane_byte(column, static_cast<int>(place % 2), word),
                from + 4 * word, 4);
      }
  }
  return packed;
}

bool all_dense(const Task& task, const Planning& planning, int input_alignment) {
  const auto dense = [&](const View& view) { return planning.is_dense_image(view); };
  return planning.is_dense_image(task.reads[0], input_alignment) &&
         std::all_of(task.reads.begin() + 1, task.reads.end(), dense) &&
         std::all_of(task.writes.begin(), task.writes.end(), dense);
}

template <class T>
std::vector<T> by_tap(const std::vector<T>& weights, std::size_t channels, std::size_t padded) {
  const std::size_t taps = weights.size() / channels;
  std::vector<T> packed(taps * padded);
  for (std::size_t i = 0; i < weights.size(); ++i) packed[i % taps * padded + i / taps] = weights[i];
  return packed;
}

}  // namespace

std::optional<Multiply> choose_multiply(const Conv& conv, const BackendChoice& choice) {
  const int sm = choice.gpu->sm;
  const int cores = choice.kind == kTensorCoreBackend || choice.kind == kCudnnBackend ? sm : 0;
  if (conv.arithmetic == Conv::Arithmetic::binary)
    return cores >= 80   ? Multiply::bits_m16n8k256
           : cores >= 75 ? Multiply::bits_m8n8k128
                         : Multiply::bits_popcount;
  if (conv.arithmetic == Conv::Arithmetic::int8) {
    if (cores >= 72)
      return cores >= 80   ? Multiply::int8_m16n8k32
             : cores >= 75 ? Multiply::int8_m8n8k16
                           : Multiply::int8_wmma;
    return sm >= 61 ? std::optional(Multiply::int8_dp4a) : std::nullopt;
  }
  if (conv.input.type == Type::f32) return Multiply::fp32_fma;
  if (cores >= 70)
    return cores >= 80   ? Multiply::fp16_m16n8k16
           : cores >= 75 ? Multiply::fp16_m16n8k8
                         : Multiply::fp16_m8n8k4;
  return sm >= 53 ? std::optional(Multiply::fp16_half2) : std::nullopt;
}

std::optional<Task> conv_task(const FusedConv& fused, const Planning& planning) {
  const Conv& conv = fused.conv;
  const std::optional<Multiply> multiply = choose_multiply(conv, planning.choice);
  Task task = task_for(fused);
  const int terms = fused.input_channels * conv.window.height * conv.window.width;
  const bool spreads =
      conv.arithmetic != Conv::Arithmetic::binary && terms * conv.output.dims[1] <= kMaxSpreadWeights;
  if (!multiply || (conv.groups > 1 && !spreads) || !all_dense(task, planning, 4)) return std::nullopt;
  const ConvShape shape = shape_of(fused, *multiply, planning);
  if (std::optional<Task> stem = stem_task(fused, shape, planning.gpu()); stem || fused.frames) return stem;
  if (std::optional<Task> winograd = winograd_task(fused, shape, planning.gpu())) return winograd;
  const std::optional<Tiling> full = choose_tiling(shape, planning.gpu(), planning.options);
  if (!full) return std::nullopt;

  const int n_tiles = full->variant->n_tiles;
  task.step.kernel = full->name();
  task.step.instruction = instruction_of(*multiply).name;
  task.block = {full->variant->threads(), full->shared};
  task.multiply = multiply;
  task.cycles = conv_cost(shape, *full, planning.gpu()).cycles();
  task.constant_bytes =
      std::int64_t{full->params.groups} * 8 * n_tiles * (shape.sum_units() * kUnit + Epilogue::kRows * 4) +
      kPaddingCopies * padding_pitch(shape.channel_bytes) +
      shape.tail_channels / kTailGroup * tail_group_bytes(shape.channels);
  const auto uploaded = std::make_shared<const char*>();
  task.bind = [=, gpu = planning.gpu(), options = planning.options](DeviceMemory& memory) -> Launcher {
    const std::vector<int> order = thread_order(4, 2 * n_tiles, shape.type);
    const Pixels input = memory.pixels(fused.conv.input);
    const Pixels doubled = fused.doubling ? memory.pixels(fused.doubling->halved) : Pixels{};
    const char* padding = bind_padding(fused.conv, memory);
    const char* weights = memory.place_once(*uploaded, [&] { return pack_weights(fused, shape, order); });
    Epilogue epilogue = bind_epilogue(fused, order, gpu, memory);
    const Epilogue tail = fused.tail ? bind_tail(*fused.tail, gpu, memory) : Epilogue{};
    const Pixels pooled =
        fused.unpooled ? std::exchange(epilogue.output, memory.pixels(*fused.unpooled)) : Pixels{};
    return [=, backwards = fused.backwards](const Run& run) -> std::vector<Launch> {
      ConvShape partial = shape;
      partial.samples = run.samples;
      Tiling tiling = run.samples == shape.samples
                          ? *full
                          : choose_tiling(partial, gpu, options, n_tiles).value_or(*full);
      if (run.gives_way) tiling.give_way();
      ConvParams& p = tiling.params;
      p.input = input.data, p.input_units = ceil_div(input.stride, kUnit);
      p.padding = padding, p.weights = weights, p.terms = terms, p.epilogue = epilogue, p.tail = tail;
      p.doubled = doubled, p.pooled = pooled, p.backwards = backwards, p.ahead = run.ahead;
      return {tiling.launch()};
    };
  };
  return task;
}

std::optional<Task> depthwise_task(const Conv& conv, const Planning& planning) {
  const Window& w = conv.window;
  const int channels = static_cast<int>(conv.input.dims[1]), pieces = ceil_div(channels, 4);
  const bool codes = conv.arithmetic == Conv::Arithmetic::int8;
  const Kernel kernel = depthwise_kernel(conv.input.type, w.height, w.stride_y);
  const FusedConv fused{conv, channels};
  Task task = task_for(fused);
  if (conv.groups != channels || conv.output.dims[1] != channels || kernel == nullptr ||
      w.width != w.height || w.stride_x != w.stride_y || w.dilation_y != 1 || w.dilation_x != 1 ||
      (codes && planning.gpu().sm < 61) || !all_dense(task, planning, kChannelAlignment))
    return std::nullopt;

  task.step.kernel = "direct";
  task.multiply = codes ? Multiply::int8_dp4a : Multiply::fp32_fma;
  task.step.instruction = instruction_of(*task.multiply).name;
  task.cycles = depthwise_cycles(conv, planning.options.batch, planning.gpu());
  task.constant_bytes = std::int64_t{pieces} * 16 * (w.height * w.width + Epilogue::kRows + 1);
  task.bind = [=, gpu = planning.gpu()](DeviceMemory& memory) -> Launcher {
    const Conv& c = fused.conv;
    DepthwiseParams params{};
    params.input = memory.pixels(c.input);
    params.height = static_cast<int>(c.input.dims[2]), params.width = static_cast<int>(c.input.dims[3]);
    params.output_width = static_cast<int>(c.output.dims[3]);
    params.pad_top = c.window.pad_top, params.pad_left = c.window.pad_left;
    params.padding = bind_padding(c, memory);
    const std::size_t padded = std::size_t{4} * pieces;
    params.weights = codes
                         ? reinterpret_cast<const char*>(memory.place(by_tap(*c.codes, channels, padded)))
                         : reinterpret_cast<const char*>(memory.place(by_tap(*c.weights, channels, padded)));
    params.epilogue = bind_epilogue(fused, thread_order(1, 4, c.output.type), gpu, memory);
    params.grid = make_image_grid(pieces, ceil_div(params.output_width, kDepthwiseColumns),
                                  static_cast<int>(c.output.dims[2]));
    return grid_launcher(kernel, params);
  };
  return task;
}

}  // namespace saccade::hal::cuda
