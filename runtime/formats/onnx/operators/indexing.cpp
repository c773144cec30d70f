// Operators that choose numbers by other numbers.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "hal/portable/decode.h"
#include "runtime/formats/onnx/translate/evaluator.h"
#include "runtime/formats/onnx/translate/operator.h"
#include "saccade/error.h"

namespace saccade::onnx {
namespace {

/// Indices are floats, which count exactly up to here.
void require_countable(std::int64_t count) {
  if (count > (1 << 24)) throw NotSupported{"over more than 16,777,216 numbers"};
}

Outputs gather(const Call& c) {
  const int axis = c.axis(0);
  const bool takes_sample = c.is_repeated_batch(axis) && c[1].is_constant() && c[1].size() == 1 &&
                            to_integer(c.number(1, 0)) < c.baked_batch.size;
  return {c.emit.take(c[0], takes_sample ? constant(c[1].shape, {0}, c[1].type) : c[1], axis)};
}

Outputs gather_elements(const Call& c) { return {c.emit.apply(op::Gather{c.axis(0)}, {c[0], c[1]})}; }

/// GatherND's and ScatterND's indices, as positions among the rows that their tuples name.
struct Rows {
  Tensor positions;
  std::int64_t count, length;
  Shape picked;  ///< The shape of the rows that are named.
};

Rows rows_of(Emitter& e, const Tensor& data, const Tensor& indices) {
  if (indices.rank() == 0 || indices.shape.back() < 1 || indices.shape.back() > data.rank())
    throw InputError(
        fmt::format("indices of {} do not fit {}", to_string(indices.shape), to_string(data.shape)));
  const auto depth = static_cast<int>(indices.shape.back());
  Rows rows{{}, count_between(data.shape, 0, depth), count_between(data.shape, depth, data.rank())};
  require_countable(rows.count);
  rows.picked.assign(indices.shape.begin(), indices.shape.end() - 1);
  rows.picked.insert(rows.picked.end(), data.shape.begin() + depth, data.shape.end());

  std::vector<float> strides;
  for (int axis = 0; axis < depth; ++axis)
    strides.push_back(static_cast<float>(count_between(data.shape, axis + 1, depth)));
  const Tensor dims = constant({depth}, {data.shape.begin(), data.shape.begin() + depth});
  const Tensor tuples = e.binary(BinaryKind::mod, e.reshape(indices, {indices.size() / depth, depth}), dims);
  rows.positions =
      e.reshape(e.apply(op::MatMul{}, {tuples, constant({depth, 1}, strides)}), {tuples.shape[0]});
  return rows;
}

Outputs gather_nd(const Call& c) {
  if (c.layer.integer("batch_dims", 0) != 0) throw NotSupported{"with batch_dims"};
  const Rows rows = rows_of(c.emit, c[0], c[1]);
  const Tensor table = c.emit.reshape(c[0], {rows.count, rows.length});
  return {c.emit.reshape(c.emit.take(table, rows.positions, 0), rows.picked)};
}

/// PyTorch writes `x[..., 0:2] = y` so. With known indices it is a gather from the data and the updates.
Outputs scatter_nd(const Call& c) {
  if (c.layer.text("reduction", "none") != "none") throw NotSupported{"with a reduction"};
  Emitter& e = c.emit;
  const Rows rows = rows_of(e, c[0], c.known(1));
  const std::int64_t updates = rows.positions.size();
  require_countable(rows.count + updates);
  std::vector<float> order(e.reserve({rows.count}));
  std::iota(order.begin(), order.end(), 0.F);
  for (std::int64_t i = 0; i < updates; ++i) {
    const std::int64_t row = to_integer((*rows.positions.numbers)[i]);
    if (row < 0 || row >= rows.count) throw InputError("an index is outside its data");
    order[row] = static_cast<float>(rows.count + i);
  }
  const Tensor both =
      e.concat({e.reshape(c[0], {rows.count, rows.length}), e.reshape(c[2], {updates, rows.length})}, 0);
  return {e.reshape(e.take(both, constant({rows.count}, std::move(order)), 0), c[0].shape)};
}

/// Whether it is Where(IsNaN(p), ..., p) for a softmax p that cannot be NaN. PyTorch guards attention so
/// against rows that are wholly masked.
bool is_idle_nan_guard(const Call& c) {
  const Graph& graph = c.emit.graph();
  const auto binary = [&](ValueId value, BinaryKind kind) {
    const Node* node = c.emit.writer_of(value);
    const auto* op = node != nullptr ? std::get_if<op::Binary>(&node->op) : nullptr;
    return op != nullptr && op->kind == kind ? node : nullptr;
  };
  const Node *softmax = c.emit.writer_of(c[2].value), *negation = binary(c[0].value, BinaryKind::equal);
  if (softmax == nullptr || !is_any<op::Softmax>(softmax->op) || negation == nullptr) return false;
  const Node* same = binary(negation->inputs[0], BinaryKind::equal);
  const Floats& zero = graph.values[negation->inputs[1]].constant;
  if (same == nullptr || same->inputs != std::vector{c[2].value, c[2].value} || !zero ||
      *zero != std::vector{0.F})
    return false;
  const Node* masked = binary(softmax->inputs[0], BinaryKind::add);
  const Floats mask = masked != nullptr ? graph.values[masked->inputs[1]].constant : nullptr;
  return mask && std::all_of(mask->begin(), mask->end(), [](float x) { return std::isfinite(x); });
}

/// A gather rather than a blend, since the side that is not chosen may be infinite.
Outputs where(const Call& c) {
  Emitter& e = c.emit;
  const Shape shape = broadcast_shape(c[0].shape, broadcast_shape(c[1].shape, c[2].shape));
  if (const Floats& known = c[0].numbers;
      known && !known->empty() && std::equal(known->begin() + 1, known->end(), known->begin()))
    return {e.expand(c[known->front() != 0 ? 1 : 2], shape)};
  if (is_idle_nan_guard(c)) return {e.expand(c[2], shape)};
  const auto row = [&](const Tensor& x) { return e.reshape(e.expand(x, shape), {1, element_count(shape)}); };
  return {e.reshape(e.apply(op::Gather{0}, {e.concat({row(c[2]), row(c[1])}, 0), row(c[0])}), shape)};
}

Outputs top_k(const Call& c) {
  const Shape k = c.integers("k", 1);
  if (k.size() != 1) throw InputError("its k should be one number");
  const auto [values, indices] = c.emit.top_k(c[0], {c.axis(-1), k[0], c.layer.integer("largest", 1) != 0});
  return {values, indices};
}

Outputs non_zero(const Call& c) {
  if (!c[0].is_constant()) throw SizeUnknown();
  const Shape shape = c[0].rank() == 0 ? Shape{1} : c[0].shape;
  const auto rank = static_cast<std::int64_t>(shape.size());
  const std::vector<float>& numbers = *c[0].numbers;
  const std::int64_t count = c[0].size() - std::count(numbers.begin(), numbers.end(), 0.F);
  std::vector<float> indices(c.emit.reserve({rank, count}));
  for (std::int64_t position = 0, found = 0; found < count; ++position) {
    if (numbers[position] == 0) continue;
    const Index index = unravel(position, shape);
    for (std::int64_t axis = 0; axis < rank; ++axis)
      indices[axis * count + found] = static_cast<float>(index[axis]);
    ++found;
  }
  return {constant({rank, count}, std::move(indices), DataType::i64)};
}

struct Selection {
  std::int64_t most;
  float iou, score;
  bool centred;

  hal::Corners corners(const float* b) const {
    if (centred) return hal::centred(b[0], b[1], b[2], b[3]);
    return {std::min(b[0], b[2]), std::min(b[1], b[3]), std::max(b[0], b[2]), std::max(b[1], b[3])};
  }

  std::vector<std::int64_t> keep(Emitter& emit, const float* boxes, const float* scores,
                                 std::int64_t count) const {
    std::vector<std::int64_t> order, kept;
    for (std::int64_t i = 0; i < count; ++i)
      if (scores[i] > score) order.push_back(i);
    std::stable_sort(order.begin(), order.end(), [&](auto a, auto b) { return scores[a] > scores[b]; });
    for (const std::int64_t i : order) {
      if (static_cast<std::int64_t>(kept.size()) >= most) break;
      emit.spend(static_cast<std::int64_t>(kept.size()));
      const auto hides = [&](std::int64_t j) {
        return hal::overlaps(corners(boxes + 4 * i), corners(boxes + 4 * j), iou, 0);
      };
      if (std::none_of(kept.begin(), kept.end(), hides)) kept.push_back(i);
    }
    return kept;
  }
};

/// `detect` replaces this with the backend's own NMS. It runs here for `infer`, after the network.
Outputs non_max_suppression(const Call& c) {
  if (!c[0].is_constant() || !c[1].is_constant()) throw SizeUnknown();
  const Shape& dims = c[1].shape;
  if (dims.size() != 3 || c[0].shape != Shape{dims[0], dims[2], 4})
    throw InputError(
        fmt::format("boxes of {} do not fit scores of {}", to_string(c[0].shape), to_string(dims)));
  c.emit.reserve(dims);
  const Selection selection{to_integer(c.number(2, 0)), c.number(3, 0), c.number(4, -INFINITY),
                            c.layer.integer("center_point_box", 0) != 0};
  std::vector<float> rows;
  for (std::int64_t image = 0; image < dims[0] && dims[2] > 0; ++image) {
    for (std::int64_t label = 0; label < dims[1]; ++label) {
      const float* scores = c[1].numbers->data() + (image * dims[1] + label) * dims[2];
      for (const std::int64_t box :
           selection.keep(c.emit, c[0].numbers->data() + image * dims[2] * 4, scores, dims[2]))
        for (const std::int64_t number : {image, label, box}) rows.push_back(static_cast<float>(number));
    }
  }
  return {constant({static_cast<std::int64_t>(rows.size() / 3), 3}, rows, DataType::i64)};
}

}  // namespace

OperatorTable indexing_operators() {
  return {
      {"Gather", {gather, "axis"}},
      {"GatherElements", {gather_elements, "axis"}},
      {"GatherND", {gather_nd, "batch_dims"}},
      {"NonMaxSuppression", {non_max_suppression, "center_point_box"}},
      {"NonZero", {non_zero}},
      {"ScatterND", {scatter_nd, "reduction"}},
      {"TopK", {top_k, "axis k largest sorted"}},
      {"Where", {where}},
  };
}

}  // namespace saccade::onnx
