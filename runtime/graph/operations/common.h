// What the graph's operations are made of: shapes, the rules for them, and the planner as they see it.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "hal/program/program.h"
#include "saccade/error.h"

namespace saccade {

using Shape = std::vector<std::int64_t>;  ///< At most hal::kMaxRank dims; none for a scalar.
using Floats = std::shared_ptr<const std::vector<float>>;
using Codes = std::shared_ptr<const std::vector<std::int8_t>>;

/// No value or set of weights may hold more numbers.
constexpr std::int64_t kMaxElements = std::int64_t{1} << 29;

std::int64_t element_count(const Shape& shape);
std::string to_string(const Shape& shape);  ///< As "1x3x416x416".
/// As in NumPy. Throws InputError where the two do not match.
Shape broadcast_of(Shape a, Shape b);

namespace op {

template <class... Args>
void require(bool holds, fmt::string_view format, const Args&... args) {
  if (!holds) throw InputError(fmt::vformat(format, fmt::make_format_args(args...)));
}

/// It is not empty, and is within the limits.
void check_shape(const Shape& shape);

/// The shapes of a node's inputs, of which there is at least one. Each question throws InputError where they
/// are not as it assumes.
struct Operands {
  std::vector<Shape> shapes;
  Shape picture;  ///< The graph's first input.

  std::size_t size() const { return shapes.size(); }
  const Shape& operator[](std::size_t index) const { return shapes[index]; }
  /// The first of `count`.
  const Shape& first_of(std::size_t count) const;
  /// The same, and it has four axes.
  const Shape& image(std::size_t count) const;
  /// The same, and each is an image of one row, as a transformer's tokens are.
  const Shape& tokens(std::size_t count) const;
  /// `index`, which is an axis of the first.
  std::size_t axis(int index) const;
  /// The cells along that axis of the picture, at a stride.
  std::int64_t grid(int index, int stride) const;
};

/// The views of one node's inputs and outputs, in the program that the planner is making.
class Lowering {
 public:
  virtual ~Lowering() = default;

  /// With any strides.
  virtual hal::View input(int index) = 0;
  /// In the layout of the fast kernels, which may take a copy.
  virtual hal::View image(int index) = 0;
  /// With the output's dims, but for the last `own`.
  virtual hal::View broadcast(int index, int own) = 0;
  /// Ask once for each.
  virtual hal::View output(int index) = 0;
  virtual void emit(decltype(hal::Operation::op) operation) = 0;
};

}  // namespace op
}  // namespace saccade
