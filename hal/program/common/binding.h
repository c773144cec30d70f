// What binding is made of: from an operation's views to a portable kernel that holds their addresses.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "hal/portable/windowed.h"
#include "hal/program/common/view.h"

namespace saccade::hal {

/// Says where a backend keeps things. The addresses are the kernels', and are never read through here.
class Binder {
 public:
  virtual ~Binder() = default;

  /// The start of a buffer's first sample.
  virtual void* address(int buffer) = 0;
  /// From one sample of a buffer to the next; 0 where they share it.
  virtual std::int64_t sample_bytes(int buffer) = 0;
  /// Copies bytes to where kernels can read them, aligned for any type, for as long as the executable lives.
  virtual const void* constant(const void* bytes, std::size_t size) = 0;

  /// `constant` for an array. An empty one gives null.
  template <class T>
  const T* place(const std::vector<T>& values) {
    return values.empty() ? nullptr
                          : static_cast<const T*>(constant(values.data(), values.size() * sizeof(T)));
  }
};

template <class Kernel>
struct Bound {
  Kernel kernel;
  std::int64_t count = 0;  ///< The indices of one sample. It may be 0.
};

/// A view with its steps in the order of its own axes.
Tensor bind_tensor(const View& view, Binder& binder);
ImageTensor bind_image(const View& view, Binder& binder);

/// The axes from the shortest step to the longest; of equal ones, the last first.
std::vector<int> memory_order(std::size_t rank, const Steps& steps);

/// Walks `axes` in order, merging those that every operand steps through evenly. The operands' steps are
/// rewritten from their own axes to the walk's.
Walk merge_axes(const std::vector<std::int64_t>& dims, const std::vector<int>& axes,
                const std::vector<Steps*>& operands);

/// `merge_axes` in the memory order of the first operand.
Walk make_walk(const std::vector<std::int64_t>& dims, const std::vector<Steps*>& operands);

/// Takes an axis out of a tensor's steps, and returns its step.
Cell take_axis(Tensor& tensor, std::size_t axis);

/// Steps whose offset is the index along `axis`.
Steps counting_steps(int axis);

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

/// Fills in what Pool and PoolGradient have in common.
template <class Kernel, class Op>
Kernel pooling_kernel(const Op& op, Binder& binder) {
  auto kernel = image_kernel<Kernel>(op, binder);
  kernel.kind = op.kind;
  kernel.window = op.window;
  kernel.pad_bottom = op.pad_bottom;
  kernel.pad_right = op.pad_right;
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

}  // namespace saccade::hal
