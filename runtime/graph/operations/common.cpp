#include "runtime/graph/operations/common.h"

#include "base/join.h"

namespace saccade {

std::int64_t element_count(const Shape& shape) {
  constexpr std::int64_t kCap = std::int64_t{1} << 62;  // Far past any limit, so that nothing overflows.
  std::int64_t count = 1;
  for (const std::int64_t dim : shape) {
    if (dim <= 0) return 0;
    count = count > kCap / dim ? kCap : count * dim;
  }
  return count;
}

std::string to_string(const Shape& shape) {
  std::vector<std::string> dims;
  for (const std::int64_t dim : shape) dims.push_back(std::to_string(dim));
  return dims.empty() ? "scalar" : join(dims, "x");
}

Shape broadcast_of(Shape a, Shape b) {
  if (a.size() < b.size()) std::swap(a, b);
  Shape out = a;
  for (std::size_t i = 0; i < b.size(); ++i) {
    std::int64_t& dim = out[a.size() - b.size() + i];
    op::require(dim == b[i] || dim == 1 || b[i] == 1, "the shapes {} and {} do not match", to_string(a),
                to_string(b));
    if (dim == 1) dim = b[i];
  }
  return out;
}

namespace op {

void check_shape(const Shape& shape) {
  require(shape.size() <= hal::kMaxRank, "the shape {} has more than {} axes", to_string(shape),
          hal::kMaxRank);
  require(element_count(shape) > 0, "the shape {} is empty", to_string(shape));
  require(element_count(shape) <= kMaxElements, "the shape {} is over the limit of {} numbers",
          to_string(shape), kMaxElements);
}

const Shape& Operands::first_of(std::size_t count) const {
  require(size() == count, "it has {} inputs, not {}", size(), count);
  return shapes[0];
}

const Shape& Operands::image(std::size_t count) const {
  require(first_of(count).size() == 4, "it needs an image, but its input is {}", to_string(shapes[0]));
  return shapes[0];
}

const Shape& Operands::tokens(std::size_t count) const {
  for (const Shape& shape : shapes)
    require(shape.size() == 4 && shape[0] == 1 && shape[2] == 1, "it needs images of one row, but has {}",
            to_string(shape));
  return first_of(count);
}

std::size_t Operands::axis(int index) const {
  require(index >= 0 && index < static_cast<int>(shapes[0].size()), "{} has no axis {}", to_string(shapes[0]),
          index);
  return static_cast<std::size_t>(index);
}

std::int64_t Operands::grid(int index, int stride) const {
  require(picture.size() == 4 && stride >= 1, "it follows the size of an input image, but there is none");
  return (picture[index] + stride - 1) / stride;
}

}  // namespace op
}  // namespace saccade
