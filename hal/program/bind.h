// From an operation to the portable kernel that computes it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "hal/portable/kernels.h"
#include "hal/program/program.h"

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

using PortableKernel = std::variant<ConvKernel, DeconvKernel, PoolKernel, ResizeKernel, CopyKernel,
                                    UnaryKernel, BinaryKernel, ReduceKernel, SoftmaxKernel, MatMulKernel,
                                    GatherKernel, TopKKernel, LocalResponseNormKernel>;

struct BoundKernel {
  PortableKernel kernel;
  std::int64_t count = 0;  ///< The indices of one sample. It may be 0.
};

/// For any operation of a valid program but `Preprocess` and `Detect`.
BoundKernel bind(const Operation& operation, Binder& binder);

/// A view with its steps in the order of its own axes.
Tensor bind_tensor(const View& view, Binder& binder);

}  // namespace saccade::hal
