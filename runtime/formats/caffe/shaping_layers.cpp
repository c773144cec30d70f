#include <fmt/core.h>

#include <algorithm>

#include "runtime/formats/caffe/layers.h"
#include "saccade/error.h"

namespace saccade::caffe {
namespace {

void fix_size(const Layer& layer) {
  layer.why_fixed_size =
      fmt::format("layer '{}' was laid out for the size that the model was loaded at", layer.name);
}

ValueId concat(const Layer& layer) {
  const Message& param = layer.param("concat_param");
  return layer.builder.add(layer.name,
                           op::Concat{layer.axis(param.integer("concat_dim", param.integer("axis", 1)))},
                           layer.inputs);
}

/// Appends a slice for each top.
ValueId cut(const Layer& layer, int axis, const std::vector<std::pair<std::int64_t, std::int64_t>>& ranges) {
  const auto first = static_cast<ValueId>(layer.builder.graph().values.size());
  for (const auto& [start, end] : ranges) layer.builder.slice(layer.name, layer.inputs[0], axis, start, end);
  return first;
}

ValueId split(const Layer& layer) {
  return cut(layer, 0, {layer.spec.tops.size(), std::pair<std::int64_t, std::int64_t>{0, op::Slice::kEnd}});
}

ValueId slice(const Layer& layer) {
  const Message& param = layer.param("slice_param");
  const int axis = layer.axis(param.integer("slice_dim", param.integer("axis", 1)));
  const std::int64_t size = layer.shape()[axis];
  const auto parts = static_cast<std::int64_t>(layer.spec.tops.size());
  const std::vector<int> points = param.integers("slice_point");
  if (points.empty() ? size % parts != 0 : static_cast<std::int64_t>(points.size()) != parts - 1) {
    throw InputError(fmt::format("it cannot cut {} into {} tops", size, parts));
  }
  if (points.empty() && (axis != 1 || layer.shape().size() != 4)) fix_size(layer);
  std::vector<std::pair<std::int64_t, std::int64_t>> ranges;
  for (std::int64_t i = 0; i < parts; ++i) {
    const std::int64_t end = i + 1 == parts   ? op::Slice::kEnd
                             : points.empty() ? size / parts * (i + 1)
                                              : points[i];
    ranges.emplace_back(i == 0 ? 0 : ranges.back().second, end);
  }
  return cut(layer, axis, ranges);
}

/// Replaces the axes from `first` up to `end` with `dims`.
ValueId replace_axes(const Layer& layer, int first, int end, const Shape& dims) {
  const Shape x = layer.shape();
  if (first < 0 || end < first || end > static_cast<int>(x.size()))
    throw InputError("its axes are out of range");
  Shape result(first, op::Reshape::kKeep);
  result.insert(result.end(), dims.begin(), dims.end());
  result.insert(result.end(), x.begin() + end, x.end());
  if (end < static_cast<int>(x.size())) fix_size(layer);
  return layer.builder.reshape(layer.name, layer.inputs[0], result);
}

ValueId flatten(const Layer& layer) {
  const Message& param = layer.param("flatten_param");
  return replace_axes(layer, layer.axis(param.integer("axis", 1)),
                      layer.axis(param.integer("end_axis", -1)) + 1, {op::Reshape::kRest});
}

ValueId reshape(const Layer& layer) {
  const Message& param = layer.param("reshape_param");
  const auto rank = static_cast<int>(layer.shape().size());
  const int axis = param.integer("axis", 0);
  const int first = axis < 0 ? axis + rank + 1 : axis;
  const int count = param.integer("num_axes", -1);
  const std::vector<int> dims = param["shape"].integers("dim");
  if (std::any_of(dims.begin(), dims.end(), [](int dim) { return dim < -1; }))
    throw InputError("a dim is below -1");
  return replace_axes(layer, first, count == -1 ? rank : std::min(first, rank) + count,
                      {dims.begin(), dims.end()});
}

ValueId permute(const Layer& layer) {
  std::vector<int> order = layer.param("permute_param").integers("order");
  for (int axis = 0; axis < static_cast<int>(layer.shape().size()); ++axis) {
    if (std::count(order.begin(), order.end(), axis) == 0) order.push_back(axis);
  }
  return layer.builder.add(layer.name, op::Transpose{order}, {layer.inputs[0]});
}

ValueId crop(const Layer& layer) {
  const Message& param = layer.param("crop_param");
  const Shape from = layer.shape();
  const Shape to = layer.builder.shape(layer.second_input());
  const std::vector<int> offsets = param.integers("offset");
  op::Slice slice;
  for (int axis = layer.axis(param.integer("axis", 2)); axis < static_cast<int>(from.size()); ++axis) {
    const int offset = offsets.empty() ? 0 : offsets[std::min(slice.ranges.size(), offsets.size() - 1)];
    if (to.size() != from.size() || offset < 0 || offset + to[axis] > from[axis]) {
      throw InputError(
          fmt::format("it cannot crop {} out of {} at its offsets", to_string(to), to_string(from)));
    }
    slice.ranges.push_back({axis, offset, offset + to[axis]});
  }
  fix_size(layer);
  return layer.builder.add(layer.name, slice, {layer.inputs[0]});
}

ValueId tile(const Layer& layer) {
  const Message& param = layer.param("tile_param");
  constexpr int kMaxTiles = 4096;
  const int tiles = param.integer("tiles", 0);
  if (tiles < 1 || tiles > kMaxTiles) throw InputError(fmt::format("its tiles should be 1 to {}", kMaxTiles));
  return layer.builder.add(layer.name, op::Concat{layer.axis(param.integer("axis", 1))},
                           std::vector<ValueId>(tiles, layer.inputs[0]));
}

ValueId shuffle_channels(const Layer& layer) {
  const Shape x = layer.image();
  const int groups = layer.param("shuffle_channel_param").integer("group", 1);
  if (groups < 1 || x[1] % groups != 0)
    throw InputError(fmt::format("{} groups do not divide {} channels", groups, x[1]));
  ValueId y =
      layer.builder.reshape(layer.name + "/groups", layer.inputs[0], {1, groups, x[1] / groups, x[2], x[3]});
  y = layer.builder.add(layer.name + "/shuffled", op::Transpose{{0, 2, 1, 3, 4}}, {y});
  fix_size(layer);
  return layer.builder.reshape(layer.name, y, x);
}

}  // namespace

Shape Layer::image() const {
  if (shape().size() != 4)
    throw InputError(fmt::format("it needs an image, but its bottom is {}", to_string(shape())));
  return shape();
}

int Layer::axis(int written) const {
  const auto rank = static_cast<int>(shape().size());
  if (written < -rank || written >= rank)
    throw InputError(fmt::format("{} has no axis {}", to_string(shape()), written));
  return written < 0 ? written + rank : written;
}

ValueId Layer::second_input() const {
  if (inputs.size() < 2) throw InputError("it needs two bottoms");
  return inputs[1];
}

Translators shaping_layers() {
  return {{"Concat", concat},   {"Split", split},     {"Slice", slice},
          {"Flatten", flatten}, {"Reshape", reshape}, {"Permute", permute},
          {"Crop", crop},       {"Tile", tile},       {"ShuffleChannel", shuffle_channels}};
}

}  // namespace saccade::caffe
