#include "hal/program/program.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <type_traits>

namespace saccade::hal {

std::string to_string(Type type) { return type == Type::f32 ? "f32" : type == Type::f16 ? "f16" : "i8"; }

std::int64_t element_count(const View& view) {
  return std::accumulate(view.dims.begin(), view.dims.end(), std::int64_t{1}, std::multiplies<>());
}

View add_image(Program& program, Type type, std::int64_t channels, std::int64_t height, std::int64_t width) {
  const std::int64_t step = kChannelAlignment / size_of(type);
  const std::int64_t pixel = (channels + step - 1) / step * step;
  View view;
  view.buffer = static_cast<int>(program.buffers.size());
  view.type = type;
  view.dims = {1, channels, height, width};
  view.strides = {height * width * pixel, 1, width * pixel, pixel};
  program.buffers.emplace_back().bytes = view.strides[0] * size_of(type);
  return view;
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

std::vector<const View*> inputs_of(const Operation& operation) {
  std::vector<const View*> views;
  const auto add_optional = [&](const std::optional<View>& view) {
    if (view) views.push_back(&*view);
  };
  std::visit(
      [&](const auto& op) {
        using Op = std::decay_t<decltype(op)>;
        if constexpr (std::is_same_v<Op, Detect>) {
          for (const HeadLevel& level : op.levels) {
            views.push_back(&level.boxes);
            views.push_back(&level.scores);
            add_optional(level.objectness);
            add_optional(level.class_ids);
            add_optional(level.priors);
          }
        } else if constexpr (std::is_same_v<Op, Binary> || std::is_same_v<Op, MatMul>) {
          views = {&op.a, &op.b};
        } else if constexpr (!std::is_same_v<Op, Preprocess>) {
          views.push_back(&op.input);
          if constexpr (std::is_same_v<Op, Conv>) add_optional(op.residual);
          if constexpr (std::is_same_v<Op, Gather>) views.push_back(&op.indices);
        }
      },
      operation.op);
  return views;
}

std::vector<const View*> outputs_of(const Operation& operation) {
  std::vector<const View*> views;
  std::visit(
      [&](const auto& op) {
        using Op = std::decay_t<decltype(op)>;
        if constexpr (!std::is_same_v<Op, Detect>) views.push_back(&op.output);
        if constexpr (std::is_same_v<Op, TopK>) views.push_back(&op.indices);
      },
      operation.op);
  return views;
}

}  // namespace saccade::hal
