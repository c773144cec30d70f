// Shape inference, which is also where a graph from any file is validated.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/graph/graph.h"
#include "saccade/error.h"

namespace saccade {
namespace {

/// Of a window's sizes, strides, pads and dilations: their products then fit an int.
constexpr int kMaxWindow = 1 << 15;

template <class... Args>
void require(bool holds, fmt::string_view format, const Args&... args) {
  if (!holds) throw InputError(fmt::vformat(format, fmt::make_format_args(args...)));
}

std::int64_t ceil_div(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

std::int64_t extent(int size, int dilation) { return std::int64_t{size - 1} * dilation + 1; }

void check_shape(const Shape& shape) {
  require(shape.size() <= hal::kMaxRank, "the shape {} has more than {} axes", to_string(shape),
          hal::kMaxRank);
  require(element_count(shape) > 0, "the shape {} is empty", to_string(shape));
  require(element_count(shape) <= kMaxElements, "the shape {} is over the limit of {} numbers",
          to_string(shape), kMaxElements);
}

void check_window(const hal::Window& w, int pad_bottom, int pad_right) {
  for (const int n : {w.height, w.width, w.stride_y, w.stride_x, w.dilation_y, w.dilation_x}) {
    require(n >= 1 && n <= kMaxWindow, "a window's size, stride or dilation of {} is outside 1 to {}", n,
            kMaxWindow);
  }
  for (const int n : {w.pad_top, w.pad_left, pad_bottom, pad_right}) {
    require(n >= -kMaxWindow && n <= kMaxWindow, "a padding of {} is beyond {}", n, kMaxWindow);
  }
}

std::int64_t window_count(std::int64_t in, std::int64_t span, int stride, op::Border::Rule rule, int& before,
                          int& after) {
  using Rule = op::Border::Rule;
  if (rule == Rule::same_upper || rule == Rule::same_lower) {
    const std::int64_t out = ceil_div(in, stride);
    const auto total = static_cast<int>(std::max<std::int64_t>((out - 1) * stride + span - in, 0));
    before = rule == Rule::same_upper ? total / 2 : total - total / 2;
    after = total - before;
    return out;
  }
  const std::int64_t room = in + before + after - span;
  require(room >= (rule == Rule::ceil ? 1 - stride : 0), "a window of {} does not fit an input of {}", span,
          in);
  if (rule == Rule::floor) return room / stride + 1;
  const std::int64_t out = ceil_div(room, stride) + 1;
  return (out - 1) * stride >= in + before ? out - 1 : out;
}

Shape slide(const Shape& in, std::int64_t channels, hal::Window& w, op::Border& border) {
  check_window(w, border.pad_bottom, border.pad_right);
  require(std::min({w.pad_top, w.pad_left, border.pad_bottom, border.pad_right}) >= 0,
          "its padding is negative");
  return {in[0], channels,
          window_count(in[2], extent(w.height, w.dilation_y), w.stride_y, border.rule, w.pad_top,
                       border.pad_bottom),
          window_count(in[3], extent(w.width, w.dilation_x), w.stride_x, border.rule, w.pad_left,
                       border.pad_right)};
}

/// Checks the filters of a convolution of either direction, and returns how many weights they hold.
template <class Filters>
std::size_t check_filters(const Filters& conv, std::int64_t channels) {
  require(
      conv.filters >= 1 && conv.groups >= 1 && conv.filters % conv.groups == 0 && channels % conv.groups == 0,
      "{} groups do not divide {} input channels and {} filters", conv.groups, channels, conv.filters);
  const Shape weights{conv.filters, conv.window.height, conv.window.width, channels / conv.groups};
  check_shape(weights);
  const auto count = static_cast<std::size_t>(element_count(weights));
  require(!conv.weights || conv.weights->size() == count, "it has {} weights, but its input calls for {}",
          conv.weights ? conv.weights->size() : 0, count);
  return count;
}

/// A visitor that gives the shape of a node's outputs.
class ShapeRule {
 public:
  ShapeRule(const Graph& graph, const Node& node) : graph_(graph), node_(node) {}

  Shape operator()(op::Conv& conv) const {
    Shape out = slide(image(node_.inputs.size() == 2 ? 2 : 1), conv.filters, conv.window, conv.border);
    const std::size_t count = check_filters(conv, in(0)[1]);
    const auto filters = static_cast<std::size_t>(conv.filters);
    require(conv.bias.size() == filters || (conv.int8 && !conv.weights), "it has {} biases for {} filters",
            conv.bias.size(), filters);
    if (conv.int8) {
      require(conv.int8->codes && conv.int8->codes->size() == count &&
                  conv.int8->multiplier.size() == filters && conv.int8->bias.size() == filters,
              "its INT8 weights do not fit its shape");
    }
    require(node_.inputs.size() == 1 || in(1) == out, "it adds {} to {}",
            to_string(in(node_.inputs.size() - 1)), to_string(out));
    return out;
  }

  Shape operator()(const op::Deconv& deconv) const {
    const Shape& x = image(1);
    const hal::Window& w = deconv.window;
    check_window(w, deconv.pad_bottom, deconv.pad_right);
    check_filters(deconv, x[1]);
    require(deconv.bias.size() == static_cast<std::size_t>(deconv.filters), "it has {} biases for {} filters",
            deconv.bias.size(), deconv.filters);
    return {x[0], deconv.filters,
            (x[2] - 1) * w.stride_y + extent(w.height, w.dilation_y) - w.pad_top - deconv.pad_bottom,
            (x[3] - 1) * w.stride_x + extent(w.width, w.dilation_x) - w.pad_left - deconv.pad_right};
  }

  Shape operator()(op::Pool& pool) const {
    const Shape& x = image(1);
    return slide(x, x[1], pool.window, pool.border);
  }

  Shape operator()(const op::Resize& resize) const {
    const Shape& x = image(1);
    const auto size = [](std::int64_t from, float scale, std::int64_t stated) {
      if (stated != 0) return stated;
      require(scale > 0 && scale <= kMaxWindow, "it scales by {}", scale);
      return static_cast<std::int64_t>(std::floor(static_cast<float>(from) * scale));
    };
    return {x[0], x[1], size(x[2], resize.scale_y, resize.height), size(x[3], resize.scale_x, resize.width)};
  }

  Shape operator()(const op::Unary& /*unary*/) const { return first_of(1); }

  Shape operator()(const op::Binary& /*binary*/) const {
    const Shape& a = first_of(2);
    return broadcast_of(a, in(1));
  }

  Shape operator()(const op::Reduce& reduce) const {
    Shape out = first_of(1);
    for (const int axis : reduce.axes) out[checked(axis)] = 1;
    return out;
  }

  Shape operator()(const op::Softmax& softmax) const {
    checked(softmax.axis);
    return first_of(1);
  }

  Shape operator()(const op::MatMul& /*product*/) const {
    const Shape& a = first_of(2);
    const Shape& b = in(1);
    require(a.size() >= 2 && b.size() >= 2 && a.back() == b[b.size() - 2], "it cannot multiply {} by {}",
            to_string(a), to_string(b));
    Shape out = broadcast_of({a.begin(), a.end() - 2}, {b.begin(), b.end() - 2});
    out.push_back(a[a.size() - 2]);
    out.push_back(b.back());
    return out;
  }

  Shape operator()(const op::Gather& gather) const {
    const Shape& data = first_of(2);
    const Shape& indices = in(1);
    const std::size_t axis = checked(gather.axis);
    bool fits = data.size() == indices.size();
    for (std::size_t i = 0; fits && i < data.size(); ++i) fits = i == axis || indices[i] <= data[i];
    require(fits, "indices of {} do not fit {}", to_string(indices), to_string(data));
    return indices;
  }

  Shape operator()(const op::TopK& top) const {
    Shape out = first_of(1);
    require(top.k <= out[checked(top.axis)], "it takes the best {} of {}", top.k, out[checked(top.axis)]);
    out[top.axis] = top.k;
    return out;
  }

  Shape operator()(const op::LocalResponseNorm& norm) const {
    require(norm.size >= 1 && norm.size <= kMaxWindow, "its size is {}", norm.size);
    checked(1);
    return first_of(1);
  }

  Shape operator()(const op::Concat& concat) const {
    Shape out = in(0);
    const std::size_t axis = checked(concat.axis);
    for (std::size_t i = 1; i < node_.inputs.size(); ++i) {
      Shape part = in(i);
      if (part.size() == out.size()) part[axis] = out[axis];
      require(part == out, "it cannot join {} and {} along axis {}", to_string(in(0)), to_string(in(i)),
              axis);
      out[axis] += in(i)[axis];
    }
    return out;
  }

  Shape operator()(const op::Slice& slice) const {
    Shape out = first_of(1);
    std::vector<bool> named(out.size());
    for (const op::Slice::Range& range : slice.ranges) {
      const std::size_t axis = checked(range.axis);
      require(range.step != 0 && !named[axis], "its range on axis {} has no step, or is given twice", axis);
      named[axis] = true;
      out[axis] = slice_span(range, out[axis]).count;
    }
    return out;
  }

  Shape operator()(const op::Transpose& transpose) const {
    const Shape& x = first_of(1);
    std::vector<int> axes(x.size());
    std::iota(axes.begin(), axes.end(), 0);
    require(std::is_permutation(axes.begin(), axes.end(), transpose.order.begin(), transpose.order.end()),
            "its order does not name each axis of {} once", to_string(x));
    Shape out;
    for (const int axis : transpose.order) out.push_back(x[axis]);
    return out;
  }

  Shape operator()(const op::Reshape& reshape) const {
    const Shape& x = first_of(1);
    Shape out = reshape.dims;
    std::int64_t* rest = nullptr;
    for (std::size_t i = 0; i < out.size(); ++i) {
      if (out[i] == op::Reshape::kKeep) {
        out[i] = x[checked(static_cast<int>(i))];
      } else if (out[i] == op::Reshape::kRows || out[i] == op::Reshape::kColumns) {
        out[i] = grid(out[i] == op::Reshape::kRows ? 2 : 3, reshape.stride);
      } else if (out[i] == op::Reshape::kRest && rest == nullptr) {
        rest = &out[i];
        *rest = 1;
      }
    }
    const std::int64_t known = element_count(out);
    if (rest != nullptr && known > 0) *rest = std::max<std::int64_t>(element_count(x) / known, 1);
    require(element_count(out) == element_count(x), "it cannot reshape {} to {}", to_string(x),
            to_string(out));
    return out;
  }

  Shape operator()(const op::Expand& expand) const { return broadcast_of(first_of(1), expand.dims); }

  Shape operator()(const op::Pad& pad) const {
    Shape out = first_of(1);
    require(pad.before.size() == out.size() && pad.after.size() == out.size(), "its pads do not fit {}",
            to_string(out));
    for (std::size_t i = 0; i < out.size(); ++i) {
      for (const std::int64_t n : {pad.before[i], pad.after[i]}) {
        require(n >= 0 && n <= kMaxElements, "it pads by {}", n);
        out[i] += n;
      }
    }
    return out;
  }

 private:
  const Shape& in(std::size_t i) const { return graph_.shape(node_.inputs[i]); }

  const Shape& first_of(std::size_t count) const {
    require(node_.inputs.size() == count, "it has {} inputs, not {}", node_.inputs.size(), count);
    return in(0);
  }

  const Shape& image(std::size_t count) const {
    require(first_of(count).size() == 4, "it needs an image, but its input is {}", to_string(in(0)));
    return in(0);
  }

  std::size_t checked(int axis) const {
    require(axis >= 0 && axis < static_cast<int>(in(0).size()), "{} has no axis {}", to_string(in(0)), axis);
    return static_cast<std::size_t>(axis);
  }

  std::int64_t grid(int axis, int stride) const {
    require(!graph_.inputs.empty() && graph_.shape(graph_.inputs[0]).size() == 4 && stride >= 1,
            "it follows the size of an input image, but there is none");
    return ceil_div(graph_.shape(graph_.inputs[0])[axis], stride);
  }

  const Graph& graph_;
  const Node& node_;
};

void check_quantisation(const Value& value, const std::optional<Quantisation>& quantisation) {
  if (!quantisation) return;
  const auto count = static_cast<std::int64_t>(quantisation->scale.size());
  const bool fits = quantisation->zero_point.size() == quantisation->scale.size() &&
                    (count == 1 || (value.shape.size() > 1 && count == value.shape[1]));
  const bool positive = std::all_of(quantisation->scale.begin(), quantisation->scale.end(),
                                    [](float scale) { return scale > 0 && std::isfinite(scale); });
  require(fits && positive, "tensor '{}': its scales do not fit its shape, or are not positive", value.name);
}

/// The usual reason for layers not to fit together is that one path rounded its size and another did not.
std::string size_hint(const Graph& graph, const Op& op) {
  const bool joins = std::holds_alternative<op::Concat>(op) || std::holds_alternative<op::Binary>(op) ||
                     std::holds_alternative<op::Reshape>(op);
  if (!joins || graph.inputs.empty()) return "";
  const Shape& input = graph.shape(graph.inputs[0]);
  if (input.size() != 4 || (input[2] % 32 == 0 && input[3] % 32 == 0)) return "";
  return fmt::format(" (the input is {}x{}, and most detectors need multiples of 32)", input[3], input[2]);
}

}  // namespace

Shape broadcast_of(Shape a, Shape b) {
  if (a.size() < b.size()) std::swap(a, b);
  Shape out = a;
  for (std::size_t i = 0; i < b.size(); ++i) {
    std::int64_t& dim = out[a.size() - b.size() + i];
    require(dim == b[i] || dim == 1 || b[i] == 1, "the shapes {} and {} do not match", to_string(a),
            to_string(b));
    if (dim == 1) dim = b[i];
  }
  return out;
}

void infer_shape(Graph& graph, Node& node) {
  try {
    const std::size_t outputs = std::holds_alternative<op::TopK>(node.op) ? 2 : 1;
    require(!node.inputs.empty() && node.outputs.size() == outputs, "it lacks an input or an output");
    const Shape shape = std::visit(ShapeRule(graph, node), node.op);
    check_shape(shape);
    for (const ValueId output : node.outputs) graph.values[output].shape = shape;
  } catch (const InputError& error) {
    throw InputError(fmt::format("layer '{}' ({}): {}{}", node.name, op_name(node.op), error.what(),
                                 size_hint(graph, node.op)));
  }
}

void infer_shapes(Graph& graph) {
  require(graph.nodes.size() <= kMaxNodes, "it has more than {} layers", kMaxNodes);
  std::vector<bool> ready(graph.values.size());
  const auto exists = [&](ValueId id) { return id >= 0 && id < static_cast<ValueId>(ready.size()); };
  const auto define = [&](ValueId id) {
    require(exists(id) && !ready[id], "a tensor is missing, or is written twice");
    ready[id] = true;
  };
  for (std::size_t id = 0; id < graph.values.size(); ++id) {
    const Value& value = graph.values[id];
    if (!value.constant) continue;
    require(static_cast<std::int64_t>(value.constant->size()) == element_count(value.shape),
            "the constant '{}' does not fill its shape", value.name);
    ready[id] = true;
  }
  for (const ValueId input : graph.inputs) {
    define(input);
    check_shape(graph.shape(input));
  }
  for (Node& node : graph.nodes) {
    for (const ValueId input : node.inputs) {
      require(exists(input) && ready[input], "layer '{}' reads a tensor that nothing before it writes",
              node.name);
      check_shape(graph.shape(input));
    }
    for (const ValueId output : node.outputs) define(output);
    infer_shape(graph, node);
  }
  for (const ValueId output : graph.outputs)
    require(exists(output) && ready[output], "nothing writes an output");
  for (const Value& value : graph.values) check_quantisation(value, value.quantisation);
}

}  // namespace saccade
