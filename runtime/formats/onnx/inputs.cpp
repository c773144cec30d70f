#include "runtime/formats/onnx/inputs.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/join.h"
#include "runtime/formats/common/model_files.h"

namespace saccade::onnx {
namespace {

constexpr std::int64_t kDynamic = Port::kDynamic;

Shape stated_shape(const Port& port) { return port.shape.value_or(Shape(4, kDynamic)); }

std::string spelt(const Shape& shape) {
  std::vector<std::string> dims;
  for (const std::int64_t dim : shape) dims.push_back(dim == kDynamic ? "?" : std::to_string(dim));
  return dims.empty() ? "a scalar" : join(dims, "x");
}

/// The file's shapes, with `height` and `width` where an image has none.
InputPlan fill_in(const File& file, int height, int width, bool one_sample) {
  InputPlan plan;
  for (const Port& port : file.body.inputs) {
    Shape shape = stated_shape(port);
    const Shape defaults = shape.size() != 4         ? Shape(shape.size(), 1)
                           : is_channels_last(shape) ? Shape{1, height, width, 3}
                                                     : Shape{1, 3, height, width};
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
      if (shape[axis] == kDynamic) shape[axis] = defaults[axis];
    if (one_sample && shape.size() == 4 && shape[0] > 1) plan.baked_batch = std::exchange(shape[0], 1);
    plan.shapes.push_back(shape);
  }
  return plan;
}

/// With `split`, a dynamic first axis of an image counts samples.
InputPlan fit(const File& file, const std::vector<Shape>& given, bool split) {
  InputPlan plan;
  for (std::size_t i = 0; i < given.size(); ++i) {
    const Port& port = file.body.inputs[i];
    const Shape stated = port.shape.value_or(Shape(given[i].size(), kDynamic));
    Shape shape = given[i];
    bool fits = shape.size() == stated.size();
    const bool image = fits && shape.size() == 4;
    for (std::size_t axis = 0; fits && axis < shape.size(); ++axis) {
      if (axis == 0 && stated[0] == kDynamic && image && split && shape[0] > 1) {
        plan.guessed_batch = true;
        shape[0] = 1;
      }
      if (stated[axis] == kDynamic || stated[axis] == shape[axis]) continue;
      fits = axis == 0 ? image || stated[0] == 1 : image && i == 0 && axis >= 2 && !is_channels_last(stated);
      if (axis == 0) plan.baked_batch = std::max(plan.baked_batch, stated[0]);
      shape[axis] = axis == 0 ? 1 : stated[axis];  // The network takes the other size later, if it can.
    }
    if (!fits)
      throw InputError(
          fmt::format("input '{}' takes {}, and was given {}", port.name, spelt(stated), spelt(given[i])));
    plan.shapes.push_back(shape);
  }
  return plan;
}

}  // namespace

bool is_channels_last(const Shape& shape) {
  return shape.size() == 4 && (shape[3] == 3 || shape[3] == 1) && (shape[1] > 4 || shape[1] == kDynamic) &&
         shape[2] != 1;
}

std::vector<InputPlan> plan_inputs(const File& file, const Metadata& metadata,
                                   const formats::ImportRequest& request) {
  const std::vector<Shape>& given = request.load.input_shapes;
  if (!given.empty()) {
    if (given.size() != file.body.inputs.size()) {
      std::vector<std::string> names;
      for (const Port& port : file.body.inputs) names.push_back(port.name);
      throw InputError(fmt::format("it has {} inputs ({}), and was given {}", file.body.inputs.size(),
                                   join(names), given.size()));
    }
    const InputPlan split = fit(file, given, true);
    return split.guessed_batch ? std::vector{split, fit(file, given, false)} : std::vector{split};
  }
  const auto [height, width] =
      metadata.height_and_width.value_or(std::pair(formats::kDefaultSize, formats::kDefaultSize));
  const InputPlan own = fill_in(file, height, width, request.load.for_detection);
  if (request.width == 0) return {own};
  // Some files call their size dynamic, and hold one all the same in a tail that lifting removes.
  const InputPlan asked = fill_in(file, request.height, request.width, request.load.for_detection);
  return asked.shapes == own.shapes ? std::vector{own} : std::vector{asked, own};
}

}  // namespace saccade::onnx
