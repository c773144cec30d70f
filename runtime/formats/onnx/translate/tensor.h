// An ONNX tensor during import: numbers that are already known, or a value that the graph will compute.
#pragma once

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "runtime/graph/graph.h"

namespace saccade::onnx {

/// With the format's own numbers. Whatever its type, a tensor holds floats: the type decides only how
/// division rounds and where quantisation saturates.
enum class DataType : int {
  f32 = 1,
  u8 = 2,
  i8 = 3,
  u16 = 4,
  i16 = 5,
  i32 = 6,
  i64 = 7,
  text = 8,
  boolean = 9,
  f16 = 10,
  f64 = 11,
  u32 = 12,
  u64 = 13,
  bf16 = 16,
};

constexpr bool is_real(DataType type) {
  return type == DataType::f32 || type == DataType::f16 || type == DataType::f64 || type == DataType::bf16;
}

struct Tensor {
  Shape shape;  ///< Only a constant may have a dim of 0.
  DataType type = DataType::f32;
  Floats numbers;            ///< Set for a constant,
  ValueId value = kNoValue;  ///< and this otherwise.
  bool from_shape = false;   ///< A constant that was worked out from the shape of a computed tensor.
  /// For the codes that QuantizeLinear gives: the tensor that it rounded, and the scales that it used.
  std::shared_ptr<const Tensor> unrounded;
  Floats rounding_scale;

  bool is_constant() const { return numbers != nullptr; }
  int rank() const { return static_cast<int>(shape.size()); }
  std::int64_t size() const { return element_count(shape); }

  Tensor as(DataType other) const {
    Tensor result = *this;
    result.type = other;
    return result;
  }
};

inline Tensor constant(Shape shape, std::vector<float> numbers, DataType type = DataType::f32) {
  return {std::move(shape), type, share(std::move(numbers))};
}

inline Tensor scalar(float number) { return constant({}, {number}); }

/// Holds the sentinels that exporters use for "the end", and NaN, within a range that is safe to add to.
inline std::int64_t to_integer(double number) {
  constexpr auto kLimit = static_cast<double>(op::Slice::kEnd);
  return static_cast<std::int64_t>(number > -kLimit ? (number < kLimit ? number : kLimit) : -kLimit);
}

}  // namespace saccade::onnx
