// The families that take tensors of any rank.
#include <algorithm>
#include <cmath>

#include "hal/harness/case.h"

namespace saccade::hal::harness {
namespace {

Dims draw_dims(Draft& draft, int least_rank, int most_rank = kMaxRank) {
  Dims dims(draft.between(least_rank, most_rank));
  for (std::int64_t& dim : dims) dim = draft.between(1, dims.size() > 3 ? 4 : 12);
  if (!dims.empty() && draft.one_in(2))
    dims[draft.between(0, static_cast<int>(dims.size()) - 1)] = draft.between(1, 90);
  return dims;
}

int draw_axis(Draft& draft, const Dims& dims) { return draft.between(0, static_cast<int>(dims.size()) - 1); }

/// Makes the views of an operation: images in one case of two, and otherwise tensors of any layout.
class Operands {
 public:
  Operands(Draft& draft, int least_rank) : draft_(draft), images_(draft.one_in(2)), type_(draft.any_type()) {
    dims = images_ ? Dims{1, draft.channels(), draft.between(1, 9), draft.between(1, 13)}
                   : draw_dims(draft, least_rank);
  }

  View make(const Dims& shape) {
    const Type type = draft_.mostly(type_);
    if (!images_) return draft_.tensor(type, shape);
    // At times a part of longer rows, as one level's tokens are of all the levels'.
    const int before = draft_.one_in(6) ? draft_.between(1, 3) : 0;
    View image = draft_.image(type, shape[1], shape[2], before + shape[3]);
    image.offset += before * image.strides[3];
    image.dims = shape;
    return image;
  }
  View input() { return draft_.filled(make(dims)); }
  View output() { return make(dims); }

  /// An input that repeats along some axes, and may be a constant.
  View broadcast_input() {
    Dims small = dims;
    const bool each_channel = images_ && draft_.one_in(2);
    for (std::size_t axis = 0; axis < small.size(); ++axis)
      if (each_channel ? axis != 1 : draft_.one_in(2)) small[axis] = 1;
    View view = draft_.filled(make(small));
    if (draft_.one_in(2)) draft_.freeze(view);
    for (std::size_t axis = 0; axis < small.size(); ++axis)
      if (small[axis] != dims[axis]) view.strides[axis] = 0;
    view.dims = dims;
    return view;
  }

  Dims dims;

 private:
  Draft& draft_;
  bool images_;
  Type type_;
};

template <class Kind>
Kind in_turn(const Draft& draft, Kind last) {
  return static_cast<Kind>(draft.serial() / 2 % (static_cast<int>(last) + 1));
}

}  // namespace

void draw_copy(Draft& draft) {
  Operands operands(draft, 0);
  Copy op{draft.one_in(6) ? operands.broadcast_input() : operands.input(), operands.output()};
  if (op.input.type == op.output.type && draft.one_in(2)) {
    op.output.scale = op.input.scale;
    op.output.zero_point = op.input.zero_point;
  }
  draft.add(std::move(op));
}

void draw_unary(Draft& draft) {
  Operands operands(draft, 0);
  const UnaryKind kind = draft.serial() % 2 == 0 ? UnaryKind::activation : in_turn(draft, UnaryKind::elu);
  Unary op{operands.input(),   operands.output(),   kind,
           draft.activation(), draft.real(0.1F, 1), draft.real(0.1F, 1)};
  const bool library = kind == UnaryKind::exp || kind == UnaryKind::log || kind == UnaryKind::elu ||
                       (kind >= UnaryKind::tanh && kind <= UnaryKind::gelu_tanh);
  draft.allow(kind == UnaryKind::activation ? tolerance_of(op.activation, op.input.type)
              : library                     ? kFloatTolerance
                                            : 0);
  draft.add(std::move(op));
}

void draw_binary(Draft& draft) {
  Operands operands(draft, 0);
  const BinaryKind kind = draft.serial() % 2 == 0 ? draft.pick({BinaryKind::add, BinaryKind::multiply})
                                                  : in_turn(draft, BinaryKind::greater);
  Binary op{operands.input(), draft.one_in(2) ? operands.broadcast_input() : operands.input(),
            operands.output(), kind};
  if (draft.one_in(4)) std::swap(op.a, op.b);
  if (kind <= BinaryKind::multiply) op.activation = draft.activation();
  draft.allow(kind == BinaryKind::power ? kFloatTolerance : tolerance_of(op.activation, op.output.type));
  draft.add(std::move(op));
}

void draw_reduce(Draft& draft) {
  Operands operands(draft, 1);
  const ReduceKind kind = in_turn(draft, ReduceKind::arg_min);
  if (operands.dims.size() == 4 && draft.one_in(4))  // A map's mean, as before a classifier.
    operands.dims = {1, draft.between(1, 20), draft.between(1, 30), draft.between(1, 30)};
  Dims kept = operands.dims;
  kept[draw_axis(draft, kept)] = 1;
  if (kind >= ReduceKind::arg_max)
    return draft.add(Reduce{operands.input(), draft.tensor(Type::f32, kept), kind});
  kept[draw_axis(draft, kept)] = 1;
  if (kept.size() == 4 && draft.one_in(2)) kept = {operands.dims[0], operands.dims[1], 1, 1};
  draft.add(Reduce{operands.input(), operands.make(kept), kind});
  draft.allow(kind == ReduceKind::min || kind == ReduceKind::max ? 0 : kFloatTolerance);
}

void draw_softmax(Draft& draft) {
  Operands operands(draft, 1);
  const bool attention = draft.one_in(4);
  const Dims dims = attention ? Dims{1, 2, draft.between(1, 20), draft.between(1, 500)} : operands.dims;
  const float spread = draft.pick({2.F, 2.F, 200.F});
  const Type type = draft.any_type();
  const auto make = [&] { return attention ? draft.dense(type, dims) : operands.output(); };
  draft.add(Softmax{draft.filled(make(), [&] { return draft.real(-spread, spread); }), make(),
                    attention ? 3 : draw_axis(draft, dims)});
  draft.allow(kFloatTolerance);
}

void draw_matmul(Draft& draft) {
  Dims lead(draft.between(0, 2));
  for (std::int64_t& dim : lead) dim = draft.between(1, 3);
  const int most = draft.pick({8, 40, 70});
  const bool tiled = draft.one_in(6);  // In whole squares of dense FP32, as a Gram matrix is.
  const auto side = [&] { return tiled ? 8 * draft.between(1, 4) : draft.between(1, most); };
  const int rows = side(), columns = side(), length = draft.between(1, most);
  const Type type = tiled ? Type::f32 : draft.any_type();
  const auto matrix = [&](int height, int width) {
    Dims dims = lead;
    dims.insert(dims.end(), {height, width});
    return tiled ? draft.dense(type, dims) : draft.tensor(draft.mostly(type), dims);
  };
  MatMul op{draft.filled(matrix(rows, length)), draft.filled(matrix(length, columns)), matrix(rows, columns)};
  if (draft.one_in(4)) draft.freeze(op.b);
  draft.allow(type == Type::f16 ? kSmoothTolerance : kFloatTolerance);
  draft.add(std::move(op));
}

void draw_gather(Draft& draft) {
  Dims dims = draw_dims(draft, 1, 4);
  const View input = draft.filled(draft.tensor(draft.any_type(), dims));
  const int axis = draw_axis(draft, dims), beyond = static_cast<int>(dims[axis]) + 2;
  dims[axis] = draft.between(1, 20);
  const View indices = draft.filled(draft.tensor(Type::f32, dims),
                                    [&] { return static_cast<float>(draft.between(-beyond, beyond)); });
  draft.add(Gather{input, indices, draft.tensor(draft.mostly(input.type), dims), axis});
}

void draw_top_k(Draft& draft) {
  const bool long_rows = draft.one_in(5);
  Dims dims = long_rows ? Dims{draft.pick({1, 1, 2}), draft.between(256, draft.pick({500, 500, 2500}))}
                        : draw_dims(draft, 1, 4);
  const int axis = long_rows ? 1 : draw_axis(draft, dims), levels = draft.pick({4, 1000});
  const View input = draft.filled(draft.tensor(draft.any_type(), dims), [&] {
    const float value = static_cast<float>(draft.between(-levels, levels)) / static_cast<float>(levels);
    return draft.one_in(2) ? -value : value;  // so that there are zeros of both signs
  });
  dims[axis] = draft.between(1, std::min(300, static_cast<int>(dims[axis])));
  draft.add(TopK{input, draft.tensor(draft.mostly(input.type), dims), draft.tensor(Type::f32, dims), axis,
                 !draft.one_in(3)});
}

void draw_response_norm(Draft& draft) {
  Operands operands(draft, 2);
  draft.add(LocalResponseNorm{operands.input(), operands.output(), draft.between(1, 6), draft.real(0.1F, 1),
                              draft.real(0.5F, 1), draft.real(1, 2)});
  draft.allow(kFloatTolerance);
}

}  // namespace saccade::hal::harness
