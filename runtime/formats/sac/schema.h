// The names under which a .sac file holds a model's records, fields and choices. Reading and writing share
// this one description, and a test holds docs/sac-format.md to it.
//
// A member, an enumerator or an operation that is left out here does not compile. Names are for good. A file
// leaves out what is zero, empty or an enum's first value, so a new member's zero must mean what older files
// meant.
#pragma once

#include <tuple>

#include "base/aggregate.h"
#include "runtime/graph/model.h"

namespace saccade::sac {

template <class Record>
struct Schema;

template <class Record, class Member>
struct Stored {
  const char* name;
  Member Record::*member;
};

/// A member that only importers and the quantiser use, or that loading sets.
template <class Member>
struct Transient {};

#define STORED(member) \
  Stored<Record, decltype(Record::member)> { #member, &Record::member }
#define TRANSIENT(member) \
  Transient<decltype(Record::member)> {}
#define RECORD(Type, name, ...)                                                                           \
  template <>                                                                                             \
  struct Schema<Type> {                                                                                   \
    using Record = Type;                                                                                  \
    static constexpr const char* kName = name;                                                            \
    static constexpr auto kFields = std::make_tuple(__VA_ARGS__);                                         \
    static_assert(kHasMembers<Type, std::tuple_size_v<decltype(kFields)>>, "list each member of " #Type); \
  }

RECORD(Model, "model", STORED(family), STORED(verdict), STORED(preprocessing), STORED(labels), STORED(score),
       STORED(classes), STORED(why_fixed_size), STORED(why_no_head), STORED(hints), STORED(head),
       STORED(graph), TRANSIENT(path), TRANSIENT(preprocessing_doubt), TRANSIENT(lifted_layers),
       TRANSIENT(has_weights), TRANSIENT(own_size), TRANSIENT(options), TRANSIENT(finish));
RECORD(Preprocessing, "preprocessing", STORED(fit), STORED(bgr), STORED(fill), STORED(mean), STORED(scale));
RECORD(QuantisationHints, "hints", STORED(activation_bits), TRANSIENT(weights_were_codes),
       TRANSIENT(quantise_weights), TRANSIENT(quantise_activations), TRANSIENT(weight_bits),
       TRANSIENT(power_of_two_weights), TRANSIENT(power_of_two_activations), TRANSIENT(offset_weights),
       TRANSIENT(offset_activations), TRANSIENT(range_update_factor), TRANSIENT(range_expansion_factor),
       TRANSIENT(float_layers));

RECORD(Head, "head", STORED(levels), STORED(classes), STORED(background), STORED(suppression),
       STORED(prototypes));
RECORD(HeadLevel, "level", STORED(coding), STORED(strides), STORED(anchor_count), STORED(anchors),
       STORED(anchors_in_cells), STORED(boxes), STORED(scores), STORED(objectness), STORED(class_ids),
       STORED(priors), STORED(extras));
RECORD(HeadExtras, "extras", STORED(numbers), STORED(coding));
RECORD(hal::ExtraCoding, "extra_coding", STORED(kind), STORED(from_cell), STORED(logistic), STORED(gain),
       STORED(offset), STORED(point_numbers));
RECORD(hal::Coding, "coding", STORED(boxes), STORED(box_logits), STORED(xy_scale), STORED(bins),
       STORED(stride_x), STORED(stride_y), STORED(scores), STORED(objectness), STORED(centre_shift));
RECORD(HeadTensor, "head_tensor", STORED(value), STORED(layout), STORED(offset), STORED(anchor_step),
       STORED(count));
RECORD(PriorBoxes, "priors", STORED(map), STORED(sizes), STORED(variances), STORED(offset), STORED(step_x),
       STORED(step_y), STORED(image_width), STORED(image_height), STORED(clip));
RECORD(hal::Suppression, "suppression", STORED(enabled), STORED(across_classes), STORED(iou),
       STORED(distance_power), STORED(eta), STORED(class_top_k), STORED(max_candidates),
       STORED(max_detections));

RECORD(Graph, "graph", STORED(values), STORED(nodes), STORED(inputs), STORED(outputs));
RECORD(Value, "value", STORED(name), STORED(shape), STORED(constant), STORED(quantisation),
       TRANSIENT(published));
RECORD(Quantisation, "quantisation", STORED(scale), STORED(zero_point));
RECORD(Node, "node", STORED(name), STORED(inputs), STORED(outputs), STORED(op));

RECORD(hal::Window, "window", STORED(height), STORED(width), STORED(stride_y), STORED(stride_x),
       STORED(pad_top), STORED(pad_left), STORED(dilation_y), STORED(dilation_x));
RECORD(op::Border, "border", STORED(pad_bottom), STORED(pad_right), STORED(rule));
RECORD(hal::Activation, "activation", STORED(kind), STORED(alpha), STORED(beta));
RECORD(op::Conv::Int8, "int8", STORED(codes), STORED(multiplier), STORED(bias));
RECORD(op::Slice::Range, "range", STORED(axis), STORED(start), STORED(end), STORED(step));
RECORD(op::DeformableAttention::Level, "sampled_level", STORED(height), STORED(width), STORED(points));

RECORD(op::Conv, "conv", STORED(filters), STORED(groups), STORED(window), STORED(border), STORED(weights),
       STORED(bias), STORED(activation), STORED(activate_last), STORED(binary), STORED(int8),
       TRANSIENT(published_input_multiplier));
RECORD(op::Deconv, "deconv", STORED(filters), STORED(groups), STORED(window), STORED(pad_bottom),
       STORED(pad_right), STORED(weights), STORED(bias), STORED(activation));
RECORD(op::Pool, "pool", STORED(kind), STORED(window), STORED(border));
RECORD(op::PoolGradient, "pool_gradient", STORED(kind), STORED(window), STORED(border));
RECORD(op::Resize, "resize", STORED(sampling), STORED(coordinates), STORED(scale_y), STORED(scale_x),
       STORED(height), STORED(width));
RECORD(op::Unary, "unary", STORED(kind), STORED(activation), STORED(alpha), STORED(beta));
RECORD(op::Binary, "binary", STORED(kind), STORED(activation));
RECORD(op::Reduce, "reduce", STORED(kind), STORED(axes));
RECORD(op::Softmax, "softmax", STORED(axis));
RECORD(op::MatMul, "mat_mul", );
RECORD(op::Gather, "gather", STORED(axis));
RECORD(op::TopK, "top_k", STORED(axis), STORED(k), STORED(largest));
RECORD(op::LocalResponseNorm, "local_response_norm", STORED(size), STORED(alpha), STORED(beta), STORED(bias));
RECORD(op::Concat, "concat", STORED(axis));
RECORD(op::Slice, "slice", STORED(ranges));
RECORD(op::Transpose, "transpose", STORED(order));
RECORD(op::Reshape, "reshape", STORED(dims), STORED(stride));
RECORD(op::Expand, "expand", STORED(dims));
RECORD(op::Pad, "pad", STORED(before), STORED(after), STORED(value));
RECORD(op::GridSample, "grid_sample", STORED(nearest), STORED(clamped), STORED(align_corners));
RECORD(op::LayerNorm, "layer_norm", STORED(scale), STORED(shift), STORED(epsilon), STORED(centred));
RECORD(op::Attention, "attention", STORED(heads), STORED(windows), STORED(scale));
RECORD(op::DeformableAttention, "deformable_attention", STORED(levels), STORED(heads));

#undef RECORD
#undef TRANSIENT
#undef STORED

// `name_of` gives an enumerator's name, and null for the numbers after the last.
// clang-format off
#define NAME(enumerator) case Enum::enumerator: return #enumerator;
#define CHOICE(Type, ...)                     \
  constexpr const char* name_of(Type value) { \
    using Enum = Type;                        \
    switch (value) { __VA_ARGS__ }            \
    return nullptr;                           \
  }
#pragma GCC diagnostic push
#pragma GCC diagnostic error "-Wswitch"

CHOICE(hal::Preprocess::Fit, NAME(stretch) NAME(letterbox) NAME(top_left))
CHOICE(HeadLevel::Strides, NAME(stated) NAME(grid) NAME(input))
CHOICE(HeadTensor::Layout, NAME(map) NAME(numbers_last) NAME(numbers_first))
CHOICE(hal::BoxCoding, NAME(grid_exp) NAME(grid_square) NAME(distances) NAME(prior_centre_size)
       NAME(prior_corner) NAME(prior_corner_size) NAME(centre_size) NAME(corners_xy) NAME(corners_yx))
CHOICE(hal::ExtraCoding::Kind, NAME(mask) NAME(keypoints) NAME(angle))
CHOICE(hal::ScoreFunction, NAME(none) NAME(logistic) NAME(softmax))
CHOICE(op::Border::Rule, NAME(floor) NAME(ceil) NAME(same_upper) NAME(same_lower))
CHOICE(hal::Activation::Kind, NAME(identity) NAME(leaky) NAME(clip) NAME(hard_swish) NAME(logistic) NAME(silu)
       NAME(mish))
CHOICE(hal::Pool::Kind, NAME(max) NAME(average) NAME(average_padded))
CHOICE(op::Resize::Sampling, NAME(floor) NAME(ceil) NAME(round_prefer_floor) NAME(round_prefer_ceil)
       NAME(linear))
CHOICE(op::Resize::Coordinates, NAME(asymmetric) NAME(half_pixel) NAME(half_pixel_symmetric)
       NAME(pytorch_half_pixel) NAME(tf_half_pixel) NAME(align_corners))
CHOICE(hal::Unary::Kind, NAME(activation) NAME(negate) NAME(abs) NAME(exp) NAME(log) NAME(sqrt)
       NAME(reciprocal) NAME(floor) NAME(ceil) NAME(round) NAME(truncate) NAME(tanh) NAME(erf) NAME(softplus)
       NAME(gelu) NAME(gelu_tanh) NAME(hard_mish) NAME(affine) NAME(hard_sigmoid) NAME(elu))
CHOICE(hal::Binary::Kind, NAME(add) NAME(subtract) NAME(multiply) NAME(divide) NAME(power) NAME(min) NAME(max)
       NAME(prelu) NAME(mod) NAME(fmod) NAME(equal) NAME(less) NAME(greater))
CHOICE(hal::Reduce::Kind, NAME(sum) NAME(mean) NAME(min) NAME(max) NAME(sum_of_squares) NAME(arg_max)
       NAME(arg_min))

#pragma GCC diagnostic pop
#undef CHOICE
#undef NAME
// clang-format on

template <class Record, class Member, class Visit>
void visit_if_stored(const Stored<Record, Member>& field, const Visit& visit) {
  visit(field.name, field.member);
}
template <class Member, class Visit>
void visit_if_stored(Transient<Member> /*field*/, const Visit& /*visit*/) {}

/// Calls `visit(name, pointer to member)` for each field that a file holds.
template <class Record, class Visit>
void for_each_stored(const Visit& visit) {
  std::apply([&](const auto&... fields) { (visit_if_stored(fields, visit), ...); }, Schema<Record>::kFields);
}

}  // namespace saccade::sac
