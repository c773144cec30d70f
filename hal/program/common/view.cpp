#include "hal/program/common/view.h"

#include <algorithm>
#include <functional>
#include <numeric>

namespace saccade::hal {

std::string to_string(Type type) { return type == Type::f32 ? "f32" : type == Type::f16 ? "f16" : "i8"; }

std::int64_t element_count(const View& view) {
  return std::accumulate(view.dims.begin(), view.dims.end(), std::int64_t{1}, std::multiplies<>());
}

View slice(View image, std::int64_t first, std::int64_t count) {
  image.offset += first * image.strides[1];
  image.dims[1] = count;
  const auto cut = [&](auto& values) {
    if (values.size() > 1) values = {values.begin() + first, values.begin() + first + count};
  };
  cut(image.scale);
  cut(image.zero_point);
  return image;
}

bool is_fast_image(const View& view, int alignment) {
  if (view.dims.size() != 4 || view.dims[0] != 1) return false;
  const std::int64_t pixel = view.strides[3];
  const int size = size_of(view.type);
  return (view.strides[1] == 1 || view.dims[1] == 1) && pixel >= view.dims[1] &&
         (view.strides[2] == view.dims[3] * pixel || view.dims[2] == 1) && pixel * size % alignment == 0 &&
         view.offset * size % alignment == 0;
}

bool same_encoding(const View& a, const View& b) {
  if (a.type != b.type) return false;
  if (a.type != Type::i8) return true;
  const auto equal = [](const auto& x, const auto& y) {
    if (x.size() != y.size() && std::min(x.size(), y.size()) != 1) return false;
    for (std::size_t i = 0; i < std::max(x.size(), y.size()); ++i)
      if (x[i % x.size()] != y[i % y.size()]) return false;
    return true;
  };
  return equal(a.scale, b.scale) && equal(a.zero_point, b.zero_point);
}

}  // namespace saccade::hal
