#include "hal/program/bind.h"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <numeric>

#include "saccade/error.h"

namespace saccade::hal {
namespace {

using Dims = std::vector<std::int64_t>;

std::int64_t product(const Dims& dims) {
  std::int64_t result = 1;
  for (const std::int64_t dim : dims) result *= dim;
  return result;
}

/// The axes from the shortest step to the longest; of equal ones, the last first.
std::vector<int> memory_order(std::size_t rank, const Steps& steps) {
  std::vector<int> axes(rank);
  std::iota(axes.rbegin(), axes.rend(), 0);
  std::stable_sort(axes.begin(), axes.end(), [&](int a, int b) {
    return std::llabs(steps.along[a].offset) < std::llabs(steps.along[b].offset);
  });
  return axes;
}

/// Walks `axes` in order, merging those that every operand steps through evenly. The operands' steps are
/// rewritten from their own axes to the walk's.
Walk merge_axes(const Dims& dims, const std::vector<int>& axes, const std::vector<Steps*>& operands) {
  Walk walk{};
  std::vector<int> kept;
  for (const int axis : axes) {
    if (dims[axis] <= 1) continue;
    const std::int64_t inner = kept.empty() ? 0 : walk.dims[walk.rank - 1];
    const auto continues = [&](const Steps* steps) {
      const Cell last = steps->along[kept.back()], next = steps->along[axis];
      return next.offset == last.offset * inner && next.channel == last.channel * inner;
    };
    if (!kept.empty() && inner * dims[axis] <= std::numeric_limits<int>::max() &&
        std::all_of(operands.begin(), operands.end(), continues)) {
      walk.dims[walk.rank - 1] = static_cast<std::uint32_t>(inner * dims[axis]);
    } else {
      walk.dims[walk.rank++] = static_cast<std::uint32_t>(dims[axis]);
      kept.push_back(axis);
    }
  }
  for (Steps* steps : operands) {
    Steps walked{};
    for (std::size_t i = 0; i < kept.size(); ++i) walked.along[i] = steps->along[kept[i]];
    *steps = walked;
  }
  return walk;
}

/// `merge_axes` in the memory order of the first operand.
Walk make_walk(const Dims& dims, const std::vector<Steps*>& operands) {
  return merge_axes(dims, memory_order(dims.size(), *operands.front()), operands);
}

/// Takes an axis out of a tensor's steps, and returns its step.
Cell take_axis(Tensor& tensor, std::size_t axis) {
  const Cell step = tensor.steps.along[axis];
  tensor.steps.along[axis] = {0, 0};
  return step;
}

/// Steps whose offset is the index along `axis`.
Steps counter(int axis) {
  Steps steps{};
  steps.along[axis].offset = 1;
  return steps;
}

ImageTensor bind_image(const View& view, Binder& binder) {
  return {bind_tensor(view, binder), static_cast<int>(view.dims[1]), static_cast<int>(view.dims[2]),
          static_cast<int>(view.dims[3])};
}

/// Fills in what the kernels of hal/portable/windowed.h have in common.
template <class Kernel, class Op>
Kernel image_kernel(const Op& op, Binder& binder) {
  Kernel kernel{};
  kernel.input = bind_image(op.input, binder);
  kernel.output = bind_image(op.output, binder);
  const std::vector<int> axes = memory_order(4, kernel.output.steps);
  kernel.walk.walk.rank = 4;
  for (int i = 0; i < 4; ++i) {
    kernel.walk.axis[i] = axes[i];
    kernel.walk.walk.dims[i] = static_cast<std::uint32_t>(op.output.dims[axes[i]]);
  }
  return kernel;
}

/// Fills in what Conv and Deconv have in common.
template <class Kernel, class Op>
Kernel filter_kernel(const Op& op, Binder& binder) {
  auto kernel = image_kernel<Kernel>(op, binder);
  kernel.window = op.window;
  kernel.group_inputs = kernel.input.channels / op.groups;
  kernel.group_outputs = kernel.output.channels / op.groups;
  kernel.bias = binder.place(op.bias.empty() ? std::vector<float>(kernel.output.channels) : op.bias);
  kernel.activation = op.activation;
  return kernel;
}

template <class Kernel, class Op>
Kernel one_input_kernel(const Op& op, Binder& binder) {
  Kernel kernel{};
  kernel.input = bind_tensor(op.input, binder);
  kernel.output = bind_tensor(op.output, binder);
  return kernel;
}

template <class Kernel, class Op>
Kernel two_input_kernel(const Op& op, Binder& binder) {
  Kernel kernel{};
  kernel.a = bind_tensor(op.a, binder);
  kernel.b = bind_tensor(op.b, binder);
  kernel.output = bind_tensor(op.output, binder);
  return kernel;
}

BoundKernel bind_op(const Conv& op, Binder& binder) {
  auto kernel = filter_kernel<ConvKernel>(op, binder);
  kernel.has_residual = op.residual.has_value();
  if (op.residual) kernel.residual = bind_image(*op.residual, binder);
  kernel.activate_last = op.activate_last;
  kernel.arithmetic = op.arithmetic;
  if (op.arithmetic == Arithmetic::floating) {
    kernel.weights = binder.place(*op.weights);
  } else {
    kernel.codes = binder.place(*op.codes);
  }
  kernel.multiplier = binder.place(op.multiplier);
  return {kernel, element_count(op.output)};
}

BoundKernel bind_op(const Deconv& op, Binder& binder) {
  auto kernel = filter_kernel<DeconvKernel>(op, binder);
  kernel.weights = binder.place(*op.weights);
  return {kernel, element_count(op.output)};
}

BoundKernel bind_op(const Pool& op, Binder& binder) {
  auto kernel = image_kernel<PoolKernel>(op, binder);
  kernel.kind = op.kind;
  kernel.window = op.window;
  kernel.pad_bottom = op.pad_bottom;
  kernel.pad_right = op.pad_right;
  return {kernel, element_count(op.output)};
}

BoundKernel bind_op(const Resize& op, Binder& binder) {
  auto kernel = image_kernel<ResizeKernel>(op, binder);
  kernel.source_y = binder.place(op.source_y);
  kernel.source_x = binder.place(op.source_x);
  return {kernel, element_count(op.output)};
}

BoundKernel bind_op(const Copy& op, Binder& binder) {
  auto kernel = one_input_kernel<CopyKernel>(op, binder);
  kernel.walk = make_walk(op.output.dims, {&kernel.output.steps, &kernel.input.steps});
  return {kernel, element_count(op.output)};
}

BoundKernel bind_op(const Unary& op, Binder& binder) {
  auto kernel = one_input_kernel<UnaryKernel>(op, binder);
  kernel.walk = make_walk(op.output.dims, {&kernel.output.steps, &kernel.input.steps});
  kernel.kind = op.kind;
  kernel.activation = op.activation;
  kernel.alpha = op.alpha;
  kernel.beta = op.beta;
  return {kernel, element_count(op.output)};
}

BoundKernel bind_op(const Binary& op, Binder& binder) {
  auto kernel = two_input_kernel<BinaryKernel>(op, binder);
  kernel.walk = make_walk(op.output.dims, {&kernel.output.steps, &kernel.a.steps, &kernel.b.steps});
  kernel.kind = op.kind;
  kernel.activation = op.activation;
  return {kernel, element_count(op.output)};
}

BoundKernel bind_op(const Reduce& op, Binder& binder) {
  auto kernel = one_input_kernel<ReduceKernel>(op, binder);
  Dims reduced = op.input.dims;
  for (std::size_t axis = 0; axis < reduced.size(); ++axis)
    if (op.output.dims[axis] == reduced[axis]) reduced[axis] = 1;
  kernel.reduced_steps = kernel.input.steps;
  kernel.reduced = merge_axes(reduced, memory_order(reduced.size(), Steps{}), {&kernel.reduced_steps});
  kernel.count = product(reduced);
  kernel.walk = make_walk(op.output.dims, {&kernel.output.steps, &kernel.input.steps});
  kernel.kind = op.kind;
  return {kernel, element_count(op.output)};
}

BoundKernel bind_op(const Softmax& op, Binder& binder) {
  auto kernel = one_input_kernel<SoftmaxKernel>(op, binder);
  kernel.input_step = take_axis(kernel.input, op.axis);
  kernel.output_step = take_axis(kernel.output, op.axis);
  kernel.length = static_cast<int>(op.output.dims[op.axis]);
  Dims rows = op.output.dims;
  rows[op.axis] = 1;
  kernel.walk = make_walk(rows, {&kernel.output.steps, &kernel.input.steps});
  return {kernel, product(rows)};
}

BoundKernel bind_op(const MatMul& op, Binder& binder) {
  auto kernel = two_input_kernel<MatMulKernel>(op, binder);
  const std::size_t rank = op.output.dims.size();
  kernel.a_step = take_axis(kernel.a, rank - 1);
  kernel.b_step = take_axis(kernel.b, rank - 2);
  kernel.length = static_cast<int>(op.a.dims.back());
  kernel.walk = make_walk(op.output.dims, {&kernel.output.steps, &kernel.a.steps, &kernel.b.steps});
  return {kernel, element_count(op.output)};
}

BoundKernel bind_op(const Gather& op, Binder& binder) {
  auto kernel = one_input_kernel<GatherKernel>(op, binder);
  kernel.indices = bind_tensor(op.indices, binder);
  kernel.input_step = take_axis(kernel.input, op.axis);
  kernel.length = static_cast<int>(op.input.dims[op.axis]);
  kernel.walk = make_walk(op.output.dims, {&kernel.output.steps, &kernel.input.steps, &kernel.indices.steps});
  return {kernel, element_count(op.output)};
}

BoundKernel bind_op(const TopK& op, Binder& binder) {
  auto kernel = one_input_kernel<TopKKernel>(op, binder);
  kernel.indices = bind_tensor(op.indices, binder);
  const std::vector<int> axes = memory_order(op.input.dims.size(), kernel.input.steps);
  kernel.input_step = take_axis(kernel.input, op.axis);
  kernel.output_step = take_axis(kernel.output, op.axis);
  kernel.indices_step = take_axis(kernel.indices, op.axis);
  kernel.place = counter(op.axis);
  kernel.length = static_cast<int>(op.input.dims[op.axis]);
  kernel.keep = static_cast<int>(op.output.dims[op.axis]);
  kernel.largest = op.largest;
  kernel.walk = merge_axes(op.input.dims, axes,
                           {&kernel.input.steps, &kernel.output.steps, &kernel.indices.steps, &kernel.place});
  return {kernel, element_count(op.input)};
}

BoundKernel bind_op(const LocalResponseNorm& op, Binder& binder) {
  auto kernel = one_input_kernel<LocalResponseNormKernel>(op, binder);
  kernel.input_step = take_axis(kernel.input, 1);
  kernel.place = counter(1);
  kernel.channels = static_cast<int>(op.input.dims[1]);
  kernel.size = op.size;
  kernel.alpha = op.alpha;
  kernel.beta = op.beta;
  kernel.bias = op.bias;
  kernel.walk = make_walk(op.output.dims, {&kernel.output.steps, &kernel.input.steps, &kernel.place});
  return {kernel, element_count(op.output)};
}

BoundKernel bind_op(const Preprocess& /*op*/, Binder& /*binder*/) {
  throw Error("pre-processing has no portable kernel");
}

BoundKernel bind_op(const Detect& /*op*/, Binder& /*binder*/) {
  throw Error("detection has no portable kernel");
}

}  // namespace

Tensor bind_tensor(const View& view, Binder& binder) {
  Tensor tensor{};
  tensor.data = static_cast<char*>(binder.address(view.buffer)) + view.offset * size_of(view.type);
  tensor.sample_bytes = binder.sample_bytes(view.buffer);
  tensor.type = view.type;
  for (std::size_t axis = 0; axis < view.dims.size(); ++axis)
    tensor.steps.along[axis].offset = view.strides[axis];
  if (view.type != Type::i8) return tensor;

  std::vector<float> scale = view.scale;
  std::vector<std::int8_t> zero_point = view.zero_point;
  const std::size_t channels = std::max(scale.size(), zero_point.size());
  scale.resize(channels, view.scale.front());
  zero_point.resize(channels, view.zero_point.front());
  tensor.scale = binder.place(scale);
  tensor.zero_point = binder.place(zero_point);
  tensor.steps.along[1].channel = channels > 1 ? 1 : 0;
  return tensor;
}

BoundKernel bind(const Operation& operation, Binder& binder) {
  return std::visit([&](const auto& op) { return bind_op(op, binder); }, operation.op);
}

}  // namespace saccade::hal
