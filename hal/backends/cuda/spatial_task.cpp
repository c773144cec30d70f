// Pooling, resizing, copies and element-wise work on dense images; and the portable kernels for all else.
#include <algorithm>
#include <cmath>
#include <limits>

#include "hal/backends/cuda/kernels/plain.h"
#include "hal/backends/cuda/spatial_grid.h"
#include "hal/lower/matmul_tiles.h"

namespace saccade::hal::cuda {
namespace {

constexpr std::int64_t kMaxBlocks = 1 << 16;

int dim(const View& view, int axis) { return static_cast<int>(view.dims[axis]); }
int channel_bytes(const View& view) { return dim(view, 1) * size_of(view.type); }
ImageGrid grid_over(const View& image, int pieces) {
  return make_image_grid(pieces, dim(image, 3), dim(image, 2));
}

bool moves_unconverted(const View& input, const View& output, const Planning& planning) {
  return planning.is_dense_image(input) && planning.is_dense_image(output) && same_encoding(input, output);
}

/// Whether no window is dilated, and every one touches the image.
bool has_simple_windows(const Window& w, const View& unpooled, const View& pooled) {
  return w.dilation_y == 1 && w.dilation_x == 1 && w.pad_top < w.height && w.pad_left < w.width &&
         (dim(pooled, 2) - 1) * w.stride_y - w.pad_top < dim(unpooled, 2) &&
         (dim(pooled, 3) - 1) * w.stride_x - w.pad_left < dim(unpooled, 3);
}

bool is_simple_max(const Pool& pool, const Planning& planning) {
  return pool.kind == Pool::Kind::max && moves_unconverted(pool.input, pool.output, planning) &&
         has_simple_windows(pool.window, pool.input, pool.output);
}

/// An average pool, or either pool's gradient. `pooled` is the first's output and the second's input.
template <class Op>
std::optional<Task> pool_task(const Op& op, const View& pooled, const Planning& planning) {
  constexpr bool kGradient = std::is_same_v<Op, PoolGradient>;
  if (!is_operand(op.input, planning) || !is_operand(pooled, planning) || !is_operand(op.output, planning) ||
      !has_simple_windows(op.window, op.input, pooled) || op.window.pad_top < 0 || op.window.pad_left < 0)
    return std::nullopt;
  Task task{{}, {}, {op.output}};
  for (const View* view : op.inputs()) task.reads.push_back(*view);
  task.step.kernel = "vector";
  task.bind = [=](DeviceMemory& memory) {
    return grid_launcher(
        kGradient ? pool_gradient_kernel() : average_pool_kernel(),
        PoolParams{grid_over(op.output, ceil_div(dim(pooled, 1), 4)), bind_operand(op.input, false, memory),
                   bind_operand(pooled, !kGradient, memory),
                   kGradient ? bind_operand(op.output, true, memory) : Operand{}, op.kind, op.window,
                   dim(pooled, 1), dim(op.input, 2), dim(op.input, 3), dim(pooled, 2), dim(pooled, 3),
                   op.pad_bottom, op.pad_right});
  };
  return task;
}

Task move_task(Kernel kernel, const View& input, const View& output, const Window& window = {},
               const std::vector<int>& source_y = {}, const std::vector<int>& source_x = {}) {
  Task task{{}, {input}, {output}};
  task.step.kernel = "vector";
  task.bind = [=](DeviceMemory& memory) {
    return grid_launcher(
        kernel, MoveParams{grid_over(output, ceil_div(channel_bytes(output), kUnit)), memory.pixels(input),
                           memory.pixels(output), dim(input, 2), dim(input, 3), channel_bytes(output), window,
                           memory.place(source_y), memory.place(source_x)});
  };
  return task;
}

/// Empty unless every coordinate is whole.
std::vector<int> whole(const std::vector<float>& coordinates) {
  const bool all =
      std::all_of(coordinates.begin(), coordinates.end(), [](float x) { return x == std::floor(x); });
  return all ? std::vector<int>(coordinates.begin(), coordinates.end()) : std::vector<int>();
}

bool has_one_channel(const View& image) {
  return image.type != Type::i8 && (image.strides[1] == 0 || image.dims[1] == 1);
}

/// Whether a view can be a `Strided`. A piece never passes its buffer's end, since that is padded to a unit.
bool is_strided(const View& view, bool written) {
  if (view.dims.size() != 4 || view.dims[0] != 1) return false;
  const bool one_channel = !written && has_one_channel(view);
  const auto steps_well = [&](int axis) {
    const std::int64_t stride = view.dims[axis] == 1 ? 0 : view.strides[axis];
    return (one_channel || stride % 4 == 0) && std::abs(stride) <= std::numeric_limits<int>::max() / 4;
  };
  return steps_well(2) && steps_well(3) &&
         (one_channel || ((view.strides[1] == 1 || view.dims[1] == 1) && view.offset % 4 == 0));
}

Strided bind_strided(const View& view, bool written, DeviceMemory& memory) {
  return {bind_operand(view, written, memory), memory.sample_bytes(view.buffer),
          static_cast<int>(view.strides[2] * size_of(view.type)), !written && has_one_channel(view)};
}

/// `function` has all but the grid and the operands.
std::optional<Task> pointwise_task(const PointwiseParams& function, const std::vector<View>& inputs,
                                   const View& output, const Planning& planning) {
  const std::int64_t count = element_count(output);
  if (count == 0 || !is_strided(output, true) ||
      count / output.dims[1] * ceil_div(dim(output, 1), 4) >=
          std::numeric_limits<int>::max() / 2 / planning.options.batch ||
      !std::all_of(inputs.begin(), inputs.end(), [](const View& view) { return is_strided(view, false); }))
    return std::nullopt;
  Task task{{}, inputs, {output}};
  task.step.kernel = "vector";
  task.bind = [=](DeviceMemory& memory) {
    PointwiseParams params = function;
    params.grid = grid_over(output, ceil_div(dim(output, 1), 4));
    params.channels = dim(output, 1);
    params.a = bind_strided(inputs[0], false, memory);
    params.has_b = inputs.size() > 1;
    if (params.has_b) params.b = bind_strided(inputs[1], false, memory);
    params.output = bind_strided(output, true, memory);
    return grid_launcher(pointwise_kernel(), params);
  };
  return task;
}

template <class Functor>
Launcher plain_launcher(const Functor& functor, std::int64_t count) {
  const auto blocks = static_cast<unsigned>(
      std::clamp<std::int64_t>(ceil_div(count, std::int64_t{kPlainThreads}), 1, kMaxBlocks));
  return [=](const Run& run) -> std::vector<Launch> {
    return {make_launch(plain_kernel<Functor>(), dim3(blocks, run.samples), kPlainThreads,
                        PlainParams<Functor>{functor, count})};
  };
}

}  // namespace

Operand bind_operand(const View& view, bool written, DeviceMemory& memory) {
  std::vector<float> numbers;
  for (std::size_t c = 0; view.type == Type::i8 && c < static_cast<std::size_t>(view.dims[1]) + 3; ++c) {
    const float scale = view.scale[c % view.scale.size()];
    const int zero_point = view.zero_point[c % view.zero_point.size()];
    const Quantiser quantiser = make_quantiser(scale, zero_point);
    numbers.push_back(written ? quantiser.gain : scale);
    numbers.push_back(written ? quantiser.offset : static_cast<float>(zero_point));
  }
  return {memory.pixels(view), view.type, memory.place(numbers)};
}

std::optional<Task> image_task(const Operation& operation, const Planning& planning) {
  if (const auto* pool = std::get_if<Pool>(&operation.op)) {
    if (pool->kind != Pool::Kind::max) return pool_task(*pool, pool->output, planning);
    if (!is_simple_max(*pool, planning)) return std::nullopt;
    return move_task(max_pool_kernel(pool->input.type), pool->input, pool->output, pool->window);
  }
  if (const auto* op = std::get_if<PoolGradient>(&operation.op))
    return pool_task(*op, op->gradient, planning);
  if (const auto* resize = std::get_if<Resize>(&operation.op)) {
    const std::vector<int> rows = whole(resize->source_y), columns = whole(resize->source_x);
    if (rows.empty() || columns.empty() || !moves_unconverted(resize->input, resize->output, planning))
      return std::nullopt;
    return move_task(nearest_kernel(), resize->input, resize->output, {}, rows, columns);
  }
  PointwiseParams function{};
  if (const auto* copy = std::get_if<Copy>(&operation.op)) {
    if (moves_unconverted(copy->input, copy->output, planning))
      return move_task(nearest_kernel(), copy->input, copy->output);
    return pointwise_task(function, {copy->input}, copy->output, planning);
  }
  if (const auto* unary = std::get_if<Unary>(&operation.op)) {
    if (unary->kind == Unary::Kind::activation) function.activation = unary->activation;
    function.unary = unary->kind;
    function.alpha = unary->alpha;
    function.beta = unary->beta;
    return pointwise_task(function, {unary->input}, unary->output, planning);
  }
  const auto* binary = std::get_if<Binary>(&operation.op);
  if (binary == nullptr) return std::nullopt;
  function.binary = binary->kind;
  function.activation = binary->activation;
  return pointwise_task(function, {binary->a, binary->b}, binary->output, planning);
}

std::optional<Task> cascade_task(const std::vector<const Pool*>& pools, const Planning& planning) {
  const View& input = pools[0]->input;
  const int radius = pools[0]->window.height / 2;
  const auto keeps_size = [&](const Pool* pool) {
    const Window& w = pool->window;
    return is_simple_max(*pool, planning) && pool->output.dims == input.dims && w.height == 2 * radius + 1 &&
           w.width == w.height && w.stride_y == 1 && w.stride_x == 1 && w.pad_top == radius &&
           w.pad_left == radius;
  };
  if (pools.size() > CascadeParams::kMaxPools || !std::all_of(pools.begin(), pools.end(), keeps_size))
    return std::nullopt;
  const std::int64_t shared = 2 * input.dims[2] * input.dims[3] * kUnit;
  if (shared > planning.gpu().shared_per_block) return std::nullopt;

  Task task{{}, {input}, {}};
  for (const Pool* pool : pools) task.writes.push_back(pool->output);
  task.step.kernel = "cascade";
  const int cells = dim(input, 2) * dim(input, 3);
  const int threads =
      32 * ceil_div(cells, 32 * ceil_div(cells, CascadeParams::kMostThreads));  // in equal turns
  task.block = {threads, static_cast<int>(shared)};
  task.bind = [=, outputs = task.writes](DeviceMemory& memory) -> Launcher {
    CascadeParams params{memory.pixels(input),
                         {},
                         static_cast<int>(outputs.size()),
                         radius,
                         dim(input, 2),
                         channel_bytes(input),
                         make_divisor(dim(input, 3))};
    for (std::size_t i = 0; i < outputs.size(); ++i) params.outputs[i] = memory.pixels(outputs[i]);
    return [=, kernel = pool_cascade_kernel(input.type)](const Run& run) -> std::vector<Launch> {
      return {make_launch(kernel, dim3(ceil_div(params.channel_bytes, kUnit), run.samples), threads, params,
                          static_cast<int>(shared))};
    };
  };
  return task;
}

Task signs_task(const View& input, const View& signs) {
  Task task{{}, {input}, {signs}};
  task.bind = [=](DeviceMemory& memory) {
    PointwiseParams params{grid_over(signs, dim(signs, 1)), dim(input, 1)};
    params.a.first_row = bind_operand(input, false, memory);
    params.output.first_row.pixels = memory.pixels(signs);
    return grid_launcher(signs_kernel(), params);
  };
  return task;
}

Task plain_task(const Operation& operation, const Planning& planning) {
  Task task;
  for (const View* view : inputs_of(operation)) task.reads.push_back(*view);
  for (const View* view : outputs_of(operation)) task.writes.push_back(*view);
  task.step.kernel = "plain";
  task.step.instruction = "scalar";
  const auto bytes_of = [](const auto& values) {
    return values ? values->size() * sizeof(values->front()) : 0;
  };
  if (const auto* conv = std::get_if<Conv>(&operation.op))
    task.constant_bytes = static_cast<std::int64_t>(bytes_of(conv->weights) + bytes_of(conv->codes));
  if (const auto* deconv = std::get_if<Deconv>(&operation.op))
    task.constant_bytes = static_cast<std::int64_t>(bytes_of(deconv->weights));
  task.bind = [=](DeviceMemory& memory) {
    const BoundKernel bound = hal::bind(operation, memory);
    return std::visit([&](const auto& functor) { return plain_launcher(functor, bound.count); },
                      bound.kernel);
  };
  // A smaller product has too few squares to fill a GPU.
  constexpr std::int64_t kLeastForTiles = 1 << 17;
  const auto* product = std::get_if<MatMul>(&operation.op);
  if (product != nullptr && lower::has_tiles(*product) &&
      (element_count(product->output) >= kLeastForTiles || planning.options.shuffle != 0)) {
    task.step.kernel = "tiles";
    task.bind = [op = *product](DeviceMemory& memory) {
      const Bound<MatMulTilesKernel> bound = lower::bind_tiles(op, memory);
      return plain_launcher(bound.kernel, bound.count);
    };
  }
  return task;
}

}  // namespace saccade::hal::cuda
