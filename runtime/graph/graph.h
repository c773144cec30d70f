// The one graph that every importer produces, every pass rewrites and the planner lowers.
//
// A graph describes ONE sample: an image is 1 x C x H x W, and the backend adds the batch. Shapes are logical
// (row-major, NCHW); where the numbers lie in memory is the planner's choice. Every value is real: indices
// and truth values are whole numbers. Operations mean what their namesakes in hal/program/program.h mean.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "hal/program/program.h"

namespace saccade {

using Shape = std::vector<std::int64_t>;  ///< At most hal::kMaxRank dims; none for a scalar.
using ValueId = int;                      ///< An index into `Graph::values`.
constexpr ValueId kNoValue = -1;

using Floats = std::shared_ptr<const std::vector<float>>;
using Codes = std::shared_ptr<const std::vector<std::int8_t>>;

/// No value or set of weights may hold more numbers, and no graph more nodes.
constexpr std::int64_t kMaxElements = std::int64_t{1} << 29;
constexpr std::size_t kMaxNodes = 20000;

/// real = (code - zero_point) * scale, with one entry for each index of axis 1 or one for the whole value.
struct Quantisation {
  std::vector<float> scale;
  std::vector<std::int8_t> zero_point;
};

struct Value {
  std::string name;
  Shape shape;
  Floats constant;                           ///< Row-major. No node writes a constant.
  std::optional<Quantisation> quantisation;  ///< The quantiser sets it: the value is stored as INT8.
  std::optional<Quantisation> published;     ///< The scales that the model's file gives, as a hint.
};

/// A node's attributes. Unless its comment says otherwise, an operation has one input and one output.
namespace op {

/// Where a window stops. hal::Window has the leading padding, and with this it gives the output's size.
struct Border {
  enum class Rule {
    floor,  ///< out = floor((in + padding - extent) / stride) + 1
    ceil,   ///< Rounds up, but drops a last window that would start beyond the image.
    /// out = ceil(in / stride). Shape inference rewrites all four pads; an odd cell goes last (upper) or
    /// first.
    same_upper,
    same_lower,
  };
  int pad_bottom = 0, pad_right = 0;
  Rule rule = Rule::floor;
};

/// Inputs: the image, then optionally a residual of the output's shape.
struct Conv {
  int filters = 0;
  int groups = 1;
  hal::Window window;
  Border border;
  /// [filter][window row][window column][input channel of the group]. Null once `int8` replaces it, and when
  /// a model is loaded without weights.
  Floats weights;
  std::vector<float> bias;  ///< One for each filter.
  hal::Activation activation;
  bool activate_last = false;  ///< Add the residual before the activation.
  /// XNOR: the codes are +1 where a weight is above 0 and else -1; a filter's multiplier is its mean
  /// |weight|.
  bool binary = false;
  /// As hal::Conv's `codes`, `multiplier` and `bias`: for `int8` arithmetic, or `binary` if that is set.
  struct Int8 {
    Codes codes;
    std::vector<float> multiplier, bias;
  };
  std::optional<Int8> int8;
  float published_input_multiplier = 0;  ///< yolo2_light's `input_calibration` entry, or 0.
};

/// out = stride * (in - 1) + extent - leading pad - trailing pad. Output padding is a negative trailing pad.
struct Deconv {
  int filters = 0;
  int groups = 1;
  hal::Window window;
  int pad_bottom = 0, pad_right = 0;
  Floats weights;  ///< Laid out as Conv's.
  std::vector<float> bias;
  hal::Activation activation;
};

/// Global pooling is a Reduce.
struct Pool {
  hal::Pool::Kind kind = hal::Pool::Kind::max;
  hal::Window window;
  Border border;
};

/// Of the last two axes of an image. `resize_sources` turns the rule into hal's tables.
struct Resize {
  enum class Sampling { floor, ceil, round_prefer_floor, round_prefer_ceil, linear };
  enum class Coordinates {
    asymmetric,
    half_pixel,
    half_pixel_symmetric,
    pytorch_half_pixel,
    tf_half_pixel,
    align_corners,
  };
  Sampling sampling = Sampling::floor;
  Coordinates coordinates = Coordinates::asymmetric;
  float scale_y = 1, scale_x = 1;      ///< out = floor(in * scale)
  std::int64_t height = 0, width = 0;  ///< When not 0, the output's size; the scales are then out / in.
};

struct Unary {
  hal::Unary::Kind kind = hal::Unary::Kind::activation;
  hal::Activation activation;
  float alpha = 1, beta = 0;
};

/// Two inputs, which broadcast as in NumPy.
struct Binary {
  hal::Binary::Kind kind = hal::Binary::Kind::add;
  hal::Activation activation;
};

/// The reduced axes stay, with size 1. Here and below an axis is never negative.
struct Reduce {
  hal::Reduce::Kind kind = hal::Reduce::Kind::sum;
  std::vector<int> axes;
};

struct Softmax {
  int axis = 1;
};

/// Two inputs of rank 2 or more, whose leading dims broadcast as in NumPy.
struct MatMul {};

/// Inputs: data, then indices of the same rank, whose shape the output takes (ONNX's GatherElements).
struct Gather {
  int axis = 0;
};

/// Outputs: the values, then their indices.
struct TopK {
  int axis = 0;
  std::int64_t k = 1;
  bool largest = true;
};

struct LocalResponseNorm {
  int size = 5;
  float alpha = 1, beta = 0.75F, bias = 1;
};

/// One input or more.
struct Concat {
  int axis = 1;
};

/// As Python's [start:end:step]: negative positions count from the end, and all are clamped. `slice_span`
/// resolves one. With one step-1 range on axis 1 this is a split.
struct Slice {
  static constexpr std::int64_t kEnd = std::int64_t{1} << 40;  ///< -kEnd is the end for a negative step.
  struct Range {
    int axis = 1;
    std::int64_t start = 0, end = kEnd, step = 1;
  };
  std::vector<Range> ranges;  ///< Axes that are not named stay whole.
};

/// Output axis i is input axis `order[i]`.
struct Transpose {
  std::vector<int> order;
};

/// The same numbers in the same row-major order. The special dims let a graph take another input size.
struct Reshape {
  static constexpr std::int64_t kKeep = 0;      ///< The input's dim at this position.
  static constexpr std::int64_t kRest = -1;     ///< Whatever is left; at most one.
  static constexpr std::int64_t kRows = -2;     ///< ceil(height of the graph's first input / `stride`)
  static constexpr std::int64_t kColumns = -3;  ///< ceil(its width / `stride`)
  Shape dims;
  int stride = 1;
};

/// Broadcasts the input against `dims` as in NumPy.
struct Expand {
  Shape dims;
};

/// Constant padding, with one entry for each axis, none negative. (Reflection is Slices and a Concat.)
struct Pad {
  Shape before, after;
  float value = 0;
};

}  // namespace op

/// Stored files hold the index of the alternative: add new ones last.
using Op = std::variant<op::Conv, op::Deconv, op::Pool, op::Resize, op::Unary, op::Binary, op::Reduce,
                        op::Softmax, op::MatMul, op::Gather, op::TopK, op::LocalResponseNorm, op::Concat,
                        op::Slice, op::Transpose, op::Reshape, op::Expand, op::Pad>;

struct Node {
  std::string name;  ///< The model's own name for the layer.
  std::vector<ValueId> inputs, outputs;
  Op op;
};

struct Graph {
  std::vector<Value> values;
  std::vector<Node> nodes;  ///< A value's one writer comes before its readers.
  std::vector<ValueId> inputs;
  /// What a run must leave readable: the file's outputs, or the values that a lifted head reads; then any
  /// tensors kept by name. Passes preserve these values and their names.
  std::vector<ValueId> outputs;

  const Shape& shape(ValueId value) const { return values[value].shape; }
};

std::int64_t element_count(const Shape& shape);
std::string to_string(const Shape& shape);  ///< As "1x3x416x416".
const char* op_name(const Op& op);          ///< As "conv" or "concat".
Floats share(std::vector<float> numbers);

/// The last value of that name, or kNoValue.
ValueId find_value(const Graph& graph, const std::string& name);
/// For each value, the index of the node that writes it, or -1.
std::vector<int> writers_of(const Graph& graph);
/// For each value, the indices of the nodes that read it, once for each time that they do.
std::vector<std::vector<int>> readers_of(const Graph& graph);
/// For each sample.
std::int64_t multiply_count(const Graph& graph, const Node& node);

/// Drops the nodes that no output needs.
void remove_dead_nodes(Graph& graph);
/// As in NumPy. Throws InputError where the two do not match.
Shape broadcast_of(Shape a, Shape b);

/// Sets the shapes of `node`'s outputs from those of its inputs. Throws InputError, naming the node, when its
/// attributes, weights or inputs do not fit together, so a graph that passes is safe to plan.
void infer_shape(Graph& graph, Node& node);
/// Checks the graph's structure (ids, order, constants' sizes), and infers every shape from the inputs'.
void infer_shapes(Graph& graph);

struct Span {
  std::int64_t first = 0, count = 0, step = 1;
};
Span slice_span(const op::Slice::Range& range, std::int64_t size);

/// hal::Resize's `source_y` (for `axis` 2) or `source_x` (3).
std::vector<float> resize_sources(const op::Resize& resize, int axis, std::int64_t in, std::int64_t out);

}  // namespace saccade
