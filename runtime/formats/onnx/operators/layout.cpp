// Operators that make tensors, or move their numbers by a fixed rule.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "runtime/formats/common/packed_numbers.h"
#include "runtime/formats/onnx/translate/operator.h"
#include "saccade/error.h"

namespace saccade::onnx {
namespace {

Tensor from_shape(Tensor x, bool sized) {
  x.from_shape |= sized && x.is_constant();
  return x;
}

Outputs constant_layer(const Call& c) {
  for (const auto& [key, attribute] : c.layer.attributes) {
    if (attribute.tensor) return {*attribute.tensor};
    const bool real = key == "value_float" || key == "value_floats";
    if (!real && key != "value_int" && key != "value_ints") continue;
    std::vector<float> numbers(attribute.numbers.begin(), attribute.numbers.end());
    const bool list = key.back() == 's';
    if (!list) numbers.resize(1);
    return {constant(list ? Shape{static_cast<std::int64_t>(numbers.size())} : Shape{}, numbers,
                     real ? DataType::f32 : DataType::i64)};
  }
  throw InputError("it has no value");
}

Outputs constant_of_shape(const Call& c) {
  const Tensor* value = c.layer.has("value") && c.layer.attributes.at("value").tensor
                            ? &*c.layer.attributes.at("value").tensor
                            : nullptr;
  const Shape shape = c.integers(0);
  const float fill = value != nullptr && value->size() == 1 ? value->numbers->front() : 0;
  return {
      constant(shape, std::vector<float>(c.emit.reserve(shape), fill), value ? value->type : DataType::f32)};
}

Outputs range(const Call& c) {
  const double start = c.number(0, 0), step = c.number(2, 1);
  if (step == 0) throw InputError("its step is 0");
  const Shape shape{std::max<std::int64_t>(to_integer(std::ceil((c.number(1, 0) - start) / step)), 0)};
  std::vector<float> numbers(c.emit.reserve(shape));
  for (std::size_t i = 0; i < numbers.size(); ++i)
    numbers[i] = static_cast<float>(start + static_cast<double>(i) * step);
  return {from_shape(constant(shape, std::move(numbers), c[0].type), c[1].from_shape)};
}

Outputs shape_of(const Call& c) {
  const Tensor dims = constant({c[0].rank()}, {c[0].shape.begin(), c[0].shape.end()}, DataType::i64);
  const Tensor part = c.emit.slice(dims, 0, c.layer.integer("start", 0), c.layer.integer("end", c[0].rank()));
  return {from_shape(part, !c[0].is_constant() || c[0].from_shape)};
}

Outputs size_of(const Call& c) {
  return {from_shape(scalar(static_cast<float>(c[0].size())).as(DataType::i64), !c[0].is_constant())};
}

Outputs reshape(const Call& c) {
  const Tensor& x = c[0];
  Shape shape = c.integers(1);
  if (c.layer.integer("allowzero", 0) == 0)
    for (std::size_t i = 0; i < std::min(shape.size(), x.shape.size()); ++i)
      if (shape[i] == 0) shape[i] = x.shape[i];
  // The file's batch is in the first dim. Where it is loaded for fewer samples, that dim shrinks with it.
  if (!x.is_constant() && !c[1].from_shape && !shape.empty() && shape[0] > 0 &&
      shape[0] % c.baked_batch.size == 0 && c.known(1).numbers->front() != 0)
    shape[0] /= c.baked_batch.size;
  const auto rest = std::find(shape.begin(), shape.end(), -1);
  if (rest != shape.end()) {
    *rest = 1;
    *rest = x.size() / std::max<std::int64_t>(formats::checked_count(shape), 1);
  }
  return {c.emit.reshape(x, shape)};
}

Outputs flatten(const Call& c) {
  const Tensor& x = c[0];
  const int axis = c.layer.integer("axis", 1) == x.rank() ? x.rank() : c.axis(1);
  return {c.emit.reshape(x, {count_between(x.shape, 0, axis), count_between(x.shape, axis, x.rank())})};
}

Outputs squeeze(const Call& c) {
  const std::vector<int> axes = resolve_axes(c.integers("axes", 1), c[0].rank());
  Shape shape;
  for (int axis = 0; axis < c[0].rank(); ++axis)
    if (axes.empty() ? c[0].shape[axis] != 1 : std::count(axes.begin(), axes.end(), axis) == 0)
      shape.push_back(c[0].shape[axis]);
  return {c.emit.reshape(c[0], shape)};
}

Outputs unsqueeze(const Call& c) {
  const Shape named = c.integers("axes", 1);
  if (named.size() > hal::kMaxRank) throw InputError("it adds too many axes");
  std::vector<int> axes = resolve_axes(named, c[0].rank() + static_cast<int>(named.size()));
  std::sort(axes.begin(), axes.end());
  Shape shape = c[0].shape;
  for (const int axis : axes) shape.insert(shape.begin() + axis, 1);
  return {c.emit.reshape(c[0], shape)};
}

Outputs transpose(const Call& c) {
  std::vector<int> order = resolve_axes(c.layer.integers("perm"), c[0].rank());
  if (order.empty())
    for (int axis = c[0].rank(); axis-- > 0;) order.push_back(axis);
  return {c.emit.transpose(c[0], order)};
}

Outputs concat(const Call& c) { return {c.emit.concat(c.all(), c.axis(1))}; }

Outputs split(const Call& c) {
  const int axis = c.axis(0);
  const std::int64_t size = c[0].shape[axis];
  const auto parts = static_cast<std::int64_t>(c.layer.outputs.size());
  if (c.layer.integer("num_outputs", parts) != parts)
    throw InputError("its num_outputs is not the number of its outputs");
  if (c.is_repeated_batch(axis) && parts == c.baked_batch.size) return Outputs(parts, c[0]);
  Shape sizes = c.integers("split", 1);
  if (sizes.empty() && parts > 0) {
    sizes.assign(parts, (size + parts - 1) / parts);
    sizes.back() = size - sizes[0] * (parts - 1);
  }
  Outputs outputs;
  std::int64_t start = 0;
  for (const std::int64_t length : sizes) {
    if (length < 0 || length > size - start) break;
    outputs.push_back(c.emit.slice(c[0], axis, start, start + length));
    start += length;
  }
  if (start != size || outputs.size() != c.layer.outputs.size())
    throw InputError(fmt::format("its parts do not add up to an axis of {}", size));
  return outputs;
}

Outputs slice(const Call& c) {
  const Shape starts = c.integers("starts", 1), ends = c.integers("ends", 2);
  const Shape steps = c.has(4) ? c.integers(4) : Shape(starts.size(), 1);
  std::vector<int> axes = resolve_axes(c.integers("axes", 3), c[0].rank());
  if (axes.empty()) axes = axes_between(0, std::min(static_cast<int>(starts.size()), c[0].rank()));
  if (ends.size() != starts.size() || steps.size() != starts.size() || axes.size() != starts.size())
    throw InputError("its starts, ends, axes and steps differ in length");
  std::vector<op::Slice::Range> ranges;
  for (std::size_t i = 0; i < axes.size(); ++i) ranges.push_back({axes[i], starts[i], ends[i], steps[i]});
  return {c.emit.slice(c[0], ranges)};
}

Outputs expand(const Call& c) { return {c.emit.expand(c[0], c.integers(1))}; }

Outputs tile(const Call& c) {
  const Shape repeats = c.integers(1);
  Tensor x = c[0];
  if (repeats.size() != x.shape.size()) throw InputError("it needs one count for each axis");
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (repeats[axis] == 1) continue;
    formats::checked_count({repeats[axis]});
    Shape shape = x.shape;
    shape[axis] *= repeats[axis];
    if (x.shape[axis] == 1) {
      x = c.emit.expand(x, shape);
      continue;
    }
    const std::int64_t outer = count_between(x.shape, 0, axis),
                       inner = count_between(x.shape, axis, x.rank());
    x = c.emit.reshape(c.emit.expand(c.emit.reshape(x, {outer, 1, inner}), {outer, repeats[axis], inner}),
                       shape);
  }
  return {x};
}

enum class PadMode { constant, edge, reflect };

/// Pads one axis with copies of its own cells.
Tensor pad_with_cells(Emitter& e, const Tensor& x, int axis, std::int64_t before, std::int64_t after,
                      PadMode mode) {
  constexpr std::int64_t kEnd = op::Slice::kEnd;
  const std::int64_t size = x.shape[axis];
  if (mode == PadMode::edge) {
    const auto repeat = [&](const Tensor& edge, std::int64_t count) {
      Shape shape(x.rank(), 1);
      shape[axis] = count;
      return e.expand(edge, shape);
    };
    return e.concat({repeat(e.slice(x, axis, 0, 1), before), x, repeat(e.slice(x, axis, -1, kEnd), after)},
                    axis);
  }
  if (std::max(before, after) >= size) throw NotSupported{"that reflects more than once"};
  return e.concat({e.slice(x, {{axis, before, 0, -1}}), x, e.slice(x, {{axis, -2, -2 - after, -1}})}, axis);
}

Outputs pad(const Call& c) {
  Tensor x = c[0];
  const Shape pads = c.integers("pads", 1);
  const std::vector<int> axes = c.has(3) ? resolve_axes(c.integers(3), x.rank()) : axes_between(0, x.rank());
  if (pads.size() != 2 * axes.size()) throw InputError("it needs two pads for each axis");
  const auto mode = c.choose<PadMode>(
      "mode", "constant",
      {{"constant", PadMode::constant}, {"edge", PadMode::edge}, {"reflect", PadMode::reflect}});
  op::Pad fill{Shape(x.rank()), Shape(x.rank()), c.number(2, c.layer.real("value", 0))};
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const std::int64_t first = pads[i], last = pads[axes.size() + i], size = x.shape[axes[i]];
    const std::int64_t padded = size + first + last;
    if (padded < 0) throw InputError(fmt::format("it crops more than an axis of {} has", size));
    x = c.emit.slice(x, axes[i], first < 0 ? -first : 0, last < 0 ? last : op::Slice::kEnd);
    // A crop that is longer than the axis goes on into the other end's padding.
    const std::int64_t before = std::clamp<std::int64_t>(first, 0, padded),
                       after = std::clamp<std::int64_t>(last, 0, padded);
    if (mode == PadMode::constant) {
      fill.before[axes[i]] = before;
      fill.after[axes[i]] = after;
    } else if (before + after > 0) {
      if (x.shape[axes[i]] == 0) throw NotSupported{"with copies from an axis that is empty"};
      x = pad_with_cells(c.emit, x, axes[i], before, after, mode);
    }
  }
  if (fill.before == Shape(x.rank()) && fill.after == fill.before) return {x};
  if (x.size() > 0) return {c.emit.apply(fill, {x})};
  Shape shape = x.shape;
  for (int axis = 0; axis < x.rank(); ++axis) shape[axis] += fill.before[axis] + fill.after[axis];
  return {c.emit.expand(scalar(fill.value).as(x.type), shape)};
}

std::int64_t block_size(const Call& c) {
  const std::int64_t block = c.layer.integer("blocksize", 0);
  if (c[0].rank() != 4 || block < 1 || block > 1024) throw InputError("it needs an image and a block size");
  return block;
}

/// Whether the cells of a block come before the channels, among the deep tensor's channels.
bool has_blocks_first(const Call& c) {
  return c.choose<bool>("mode", "DCR", {{"DCR", true}, {"CRD", false}});
}

Outputs space_to_depth(const Call& c) {
  const std::int64_t b = block_size(c);
  const Shape& s = c[0].shape;
  const Tensor blocks = c.emit.reshape(c[0], {s[0], s[1], s[2] / b, b, s[3] / b, b});
  const auto order = has_blocks_first(c) ? std::vector{0, 3, 5, 1, 2, 4} : std::vector{0, 1, 3, 5, 2, 4};
  return {c.emit.reshape(c.emit.transpose(blocks, order), {s[0], s[1] * b * b, s[2] / b, s[3] / b})};
}

Outputs depth_to_space(const Call& c) {
  const std::int64_t b = block_size(c);
  const Shape& s = c[0].shape;
  const std::int64_t channels = s[1] / (b * b);
  const Tensor blocks =
      has_blocks_first(c)
          ? c.emit.transpose(c.emit.reshape(c[0], {s[0], b, b, channels, s[2], s[3]}), {0, 3, 4, 1, 5, 2})
          : c.emit.transpose(c.emit.reshape(c[0], {s[0], channels, b, b, s[2], s[3]}), {0, 1, 4, 2, 5, 3});
  return {c.emit.reshape(blocks, {s[0], channels, s[2] * b, s[3] * b})};
}

}  // namespace

OperatorTable layout_operators() {
  return {
      {"Concat", {concat, "axis"}},
      {"Constant", {constant_layer, "value value_float value_floats value_int value_ints"}},
      {"ConstantOfShape", {constant_of_shape, "value"}},
      {"DepthToSpace", {depth_to_space, "blocksize mode"}},
      {"Expand", {expand}},
      {"Flatten", {flatten, "axis"}},
      {"Pad", {pad, "mode pads value"}},
      {"Range", {range, "stash_type"}},
      {"Reshape", {reshape, "allowzero"}},
      {"Shape", {shape_of, "start end"}},
      {"Size", {size_of}},
      {"Slice", {slice, "axes starts ends"}},
      {"SpaceToDepth", {space_to_depth, "blocksize mode"}},
      {"Split", {split, "axis num_outputs split"}},
      {"Squeeze", {squeeze, "axes"}},
      {"Tile", {tile}},
      {"Transpose", {transpose, "perm"}},
      {"Unsqueeze", {unsqueeze, "axes"}},
  };
}

}  // namespace saccade::onnx
