#include "hal/program/common/binding.h"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <numeric>

namespace saccade::hal {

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

ImageTensor bind_image(const View& view, Binder& binder) {
  return {bind_tensor(view, binder), static_cast<int>(view.dims[1]), static_cast<int>(view.dims[2]),
          static_cast<int>(view.dims[3])};
}

std::vector<int> memory_order(std::size_t rank, const Steps& steps) {
  std::vector<int> axes(rank);
  std::iota(axes.rbegin(), axes.rend(), 0);
  std::stable_sort(axes.begin(), axes.end(), [&](int a, int b) {
    return std::llabs(steps.along[a].offset) < std::llabs(steps.along[b].offset);
  });
  return axes;
}

Walk merge_axes(const std::vector<std::int64_t>& dims, const std::vector<int>& axes,
                const std::vector<Steps*>& operands) {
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

Walk make_walk(const std::vector<std::int64_t>& dims, const std::vector<Steps*>& operands) {
  return merge_axes(dims, memory_order(dims.size(), *operands.front()), operands);
}

Cell take_axis(Tensor& tensor, std::size_t axis) {
  const Cell step = tensor.steps.along[axis];
  tensor.steps.along[axis] = {0, 0};
  return step;
}

Steps counting_steps(int axis) {
  Steps steps{};
  steps.along[axis].offset = 1;
  return steps;
}

}  // namespace saccade::hal
