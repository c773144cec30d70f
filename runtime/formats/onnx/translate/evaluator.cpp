#include "runtime/formats/onnx/translate/evaluator.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "hal/portable/elementwise.h"
#include "runtime/formats/onnx/translate/tensor.h"

namespace saccade::onnx {
namespace {

constexpr int kMaxDepth = 200;
constexpr float kInfinity = std::numeric_limits<float>::infinity();

std::int64_t ravel(const Index& index, const Shape& shape) {
  std::int64_t position = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) position = position * shape[axis] + index[axis];
  return position;
}

/// Steps `index` through `shape` in row-major order.
void advance(Index& index, const Shape& shape) {
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (++index[axis] < shape[axis]) return;
    index[axis] = 0;
  }
}

}  // namespace

Index unravel(std::int64_t position, const Shape& shape) {
  Index index{};
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    index[axis] = position % shape[axis];
    position /= shape[axis];
  }
  return index;
}

/// A visitor that gives one number of a node's output.
class Evaluator::Rule {
 public:
  Rule(Evaluator& evaluator, const Node& node, const Index& index, int depth)
      : evaluator_(evaluator), node_(node), at_(index), depth_(depth) {}

  float operator()(const op::Unary& unary) const {
    hal::UnaryKernel kernel{};
    kernel.kind = unary.kind;
    kernel.activation = unary.activation;
    kernel.alpha = unary.alpha;
    kernel.beta = unary.beta;
    return kernel.apply(in(0, at_));
  }

  float operator()(const op::Binary& binary) const {
    hal::BinaryKernel kernel{};
    kernel.kind = binary.kind;
    return hal::activate(kernel.apply(broadcast(0, at_), broadcast(1, at_)), binary.activation);
  }

  float operator()(const op::Reduce& reduce) const {
    using Kind = hal::Reduce::Kind;
    Shape span(shape(0).size(), 1);
    for (const int axis : reduce.axes) span[axis] = shape(0)[axis];
    const std::int64_t count = element_count(span);
    const float sign = reduce.kind == Kind::min || reduce.kind == Kind::arg_min ? -1 : 1;
    float sum = 0, best = -kInfinity, where = 0;
    Index offset{}, index = at_;
    for (std::int64_t i = 0; i < count; ++i, advance(offset, span)) {
      for (const int axis : reduce.axes) index[axis] = offset[axis];
      const float x = in(0, index);
      sum += reduce.kind == Kind::sum_of_squares ? x * x : x;
      if (sign * x > best) where = static_cast<float>(i);
      best = std::max(best, sign * x);
    }
    switch (reduce.kind) {
      case Kind::mean: return sum / static_cast<float>(count);
      case Kind::min:
      case Kind::max: return sign * best;
      case Kind::arg_max:
      case Kind::arg_min: return where;
      default: return sum;
    }
  }

  float operator()(const op::Softmax& softmax) const {
    std::vector<float> line(shape(0)[softmax.axis]);
    Index index = at_;
    for (std::size_t i = 0; i < line.size(); ++i) {
      index[softmax.axis] = static_cast<std::int64_t>(i);
      line[i] = in(0, index);
    }
    const float largest = *std::max_element(line.begin(), line.end());
    float total = 0;
    for (float& x : line) total += x = std::exp(x - largest);
    return line[at_[softmax.axis]] / total;
  }

  float operator()(const op::MatMul& /*product*/) const {
    const std::size_t last = output().size() - 1;
    Index a = at_, b = at_;
    float sum = 0;
    for (std::int64_t k = 0; k < shape(0).back(); ++k) {
      a[last] = b[last - 1] = k;
      sum += broadcast(0, a) * broadcast(1, b);
    }
    return sum;
  }

  float operator()(const op::Conv& conv) const {
    const std::int64_t channels = shape(0)[1];
    float sum = conv.bias[at_[1]];
    Index index = at_;
    for (index[1] = 0; index[1] < channels; ++index[1])
      sum += (*conv.weights)[at_[1] * channels + index[1]] * in(0, index);
    return hal::activate(sum, conv.activation);
  }

  float operator()(const op::Gather& gather) const {
    const std::int64_t size = shape(0)[gather.axis], wanted = to_integer(in(1, at_));
    Index index = at_;
    index[gather.axis] = std::clamp<std::int64_t>(wanted < 0 ? wanted + size : wanted, 0, size - 1);
    return in(0, index);
  }

  float operator()(const op::Concat& concat) const {
    Index index = at_;
    std::size_t part = 0;
    while (index[concat.axis] >= shape(part)[concat.axis]) index[concat.axis] -= shape(part++)[concat.axis];
    evaluator_.steps_ -= static_cast<std::int64_t>(part / 8);  // for the search
    return in(part, index);
  }

  float operator()(const op::Slice& slice) const {
    Index index = at_;
    for (const op::Slice::Range& range : slice.ranges) {
      const Span span = slice_span(range, shape(0)[range.axis]);
      index[range.axis] = span.first + span.step * at_[range.axis];
    }
    return in(0, index);
  }

  float operator()(const op::Transpose& transpose) const {
    Index index{};
    for (std::size_t axis = 0; axis < transpose.order.size(); ++axis)
      index[transpose.order[axis]] = at_[axis];
    return in(0, index);
  }

  float operator()(const op::Reshape& /*reshape*/) const {
    return in(0, unravel(ravel(at_, output()), shape(0)));
  }

  float operator()(const op::Expand& /*expand*/) const { return broadcast(0, at_); }

  float operator()(const op::Pad& pad) const {
    Index index = at_;
    for (std::size_t axis = 0; axis < pad.before.size(); ++axis) {
      index[axis] -= pad.before[axis];
      if (index[axis] < 0 || index[axis] >= shape(0)[axis]) return pad.value;
    }
    return in(0, index);
  }

  template <class Other>
  float operator()(const Other& /*op*/) const {
    throw TooCostly();
  }

 private:
  const Shape& shape(std::size_t input) const { return evaluator_.graph_.shape(node_.inputs[input]); }
  const Shape& output() const { return evaluator_.graph_.shape(node_.outputs[0]); }

  float in(std::size_t input, const Index& index) const {
    return evaluator_.read(node_.inputs[input], index, depth_ + 1);
  }

  /// `index` has the output's rank.
  float broadcast(std::size_t input, const Index& index) const {
    const Shape& dims = shape(input);
    const std::size_t skipped = output().size() - dims.size();
    Index own{};
    for (std::size_t axis = 0; axis < dims.size(); ++axis)
      own[axis] = dims[axis] == 1 ? 0 : index[skipped + axis];
    return in(input, own);
  }

  Evaluator& evaluator_;
  const Node& node_;
  const Index& at_;
  int depth_;
};

bool Evaluator::can_evaluate(const Op& op) {
  if (const auto* conv = std::get_if<op::Conv>(&op)) {
    const hal::Window& w = conv->window;
    return conv->groups == 1 && w.height * w.width * w.stride_y * w.stride_x == 1 &&
           w.pad_top + w.pad_left + conv->border.pad_bottom + conv->border.pad_right == 0;
  }
  return is_any<op::Unary, op::Binary, op::Reduce, op::Softmax, op::MatMul, op::Gather, op::Concat, op::Slice,
                op::Transpose, op::Reshape, op::Expand, op::Pad>(op);
}

Evaluator::Evaluator(const Graph& graph, std::vector<bool> stops, std::int64_t steps)
    : graph_(graph), writers_(writers_of(graph)), stops_(std::move(stops)), steps_(steps) {}

float Evaluator::at(ValueId value, const Index& index, const Source& source) {
  source_ = &source;
  return read(value, index, 0);
}

std::vector<float> Evaluator::all(ValueId value) {
  const Shape& shape = graph_.shape(value);
  std::vector<float> numbers(element_count(shape));
  if (multiply_tables(graph_.nodes[writers_[value]], numbers)) return numbers;
  Index index{};
  for (float& number : numbers) {
    number = read(value, index, 0);
    advance(index, shape);
  }
  return numbers;
}

bool Evaluator::multiply_tables(const Node& node, std::vector<float>& numbers) {
  if (!is_any<op::MatMul>(node.op)) return false;
  const Value &a = graph_.values[node.inputs[0]], &b = graph_.values[node.inputs[1]];
  if (!a.constant || !b.constant || b.shape.size() != 2) return false;
  const auto length = static_cast<std::size_t>(b.shape[0]), columns = static_cast<std::size_t>(b.shape[1]);
  steps_ -= static_cast<std::int64_t>(numbers.size() * length / 8);  // A step is many times as slow as these.
  if (steps_ < 0) throw TooCostly();
  for (std::size_t i = 0; i < a.constant->size(); ++i) {
    const float factor = (*a.constant)[i], *row = b.constant->data() + i % length * columns;
    float* sums = numbers.data() + i / length * columns;
    for (std::size_t j = 0; j < columns; ++j) sums[j] += factor * row[j];
  }
  return true;
}

float Evaluator::read(ValueId value, const Index& index, int depth) {
  if (--steps_ < 0 || depth > kMaxDepth) throw TooCostly();
  const Value& held = graph_.values[value];
  if (held.constant) return (*held.constant)[ravel(index, held.shape)];
  if (stops_[value]) return (*source_)(value, index);
  const Node& node = graph_.nodes[writers_[value]];
  return std::visit(Rule(*this, node, index, depth), node.op);
}

}  // namespace saccade::onnx
