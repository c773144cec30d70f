// The contents of a .sac file, field by field. Reading and writing share this one description, and
// docs/sac-format.md repeats it. Any change to it is a new version of the format.
#pragma once

#include "runtime/graph/model.h"

namespace saccade::sac {

/// A Reader or a Writer. `archive(a, b, ...)` transfers fields, and `archive.choice(e, last)` an enumerator.
#define SACCADE_FIELDS(Type) \
  template <class Archive>   \
  void fields(Archive& archive, [[maybe_unused]] Type& x)

SACCADE_FIELDS(hal::Window) {
  archive(x.height, x.width, x.stride_y, x.stride_x, x.pad_top, x.pad_left, x.dilation_y, x.dilation_x);
}

SACCADE_FIELDS(hal::Activation) {
  archive.choice(x.kind, hal::Activation::mish);
  archive(x.alpha, x.beta);
}

SACCADE_FIELDS(op::Border) {
  archive(x.pad_bottom, x.pad_right);
  archive.choice(x.rule, op::Border::Rule::same_lower);
}

SACCADE_FIELDS(op::Conv) {
  archive(x.filters, x.groups, x.window, x.border, x.weights, x.bias, x.activation, x.activate_last,
          x.binary);
  if (!archive.present(x.int8)) return;
  if (x.binary)
    archive.signs(x.int8->codes);
  else
    archive(x.int8->codes);
  archive(x.int8->multiplier, x.int8->bias);
}

SACCADE_FIELDS(op::Deconv) {
  archive(x.filters, x.groups, x.window, x.pad_bottom, x.pad_right, x.weights, x.bias, x.activation);
}

SACCADE_FIELDS(op::Pool) {
  archive.choice(x.kind, hal::Pool::Kind::average_padded);
  archive(x.window, x.border);
}

SACCADE_FIELDS(op::Resize) {
  archive.choice(x.sampling, op::Resize::Sampling::linear);
  archive.choice(x.coordinates, op::Resize::Coordinates::align_corners);
  archive(x.scale_y, x.scale_x, x.height, x.width);
}

SACCADE_FIELDS(op::Unary) {
  archive.choice(x.kind, hal::Unary::Kind::elu);
  archive(x.activation, x.alpha, x.beta);
}

SACCADE_FIELDS(op::Binary) {
  archive.choice(x.kind, hal::Binary::Kind::greater);
  archive(x.activation);
}

SACCADE_FIELDS(op::Reduce) {
  archive.choice(x.kind, hal::Reduce::Kind::arg_min);
  archive(x.axes);
}

SACCADE_FIELDS(op::Softmax) { archive(x.axis); }
SACCADE_FIELDS(op::MatMul) { archive(); }
SACCADE_FIELDS(op::Gather) { archive(x.axis); }
SACCADE_FIELDS(op::TopK) { archive(x.axis, x.k, x.largest); }
SACCADE_FIELDS(op::LocalResponseNorm) { archive(x.size, x.alpha, x.beta, x.bias); }
SACCADE_FIELDS(op::Concat) { archive(x.axis); }
SACCADE_FIELDS(op::Slice::Range) { archive(x.axis, x.start, x.end, x.step); }
SACCADE_FIELDS(op::Slice) { archive(x.ranges); }
SACCADE_FIELDS(op::Transpose) { archive(x.order); }
SACCADE_FIELDS(op::Reshape) { archive(x.dims, x.stride); }
SACCADE_FIELDS(op::Expand) { archive(x.dims); }
SACCADE_FIELDS(op::Pad) { archive(x.before, x.after, x.value); }

SACCADE_FIELDS(Quantisation) { archive(x.scale, x.zero_point); }
SACCADE_FIELDS(Value) { archive(x.name, x.shape, x.constant, x.quantisation); }
SACCADE_FIELDS(Node) { archive(x.name, x.inputs, x.outputs, x.op); }
SACCADE_FIELDS(Graph) { archive(x.values, x.nodes, x.inputs, x.outputs); }

SACCADE_FIELDS(hal::Coding) {
  archive.choice(x.boxes, hal::BoxCoding::corners_yx);
  archive(x.box_logits, x.xy_scale, x.bins, x.stride_x, x.stride_y);
  archive.choice(x.scores, hal::ScoreFunction::softmax);
  archive.choice(x.objectness, hal::ScoreFunction::logistic);
}

SACCADE_FIELDS(HeadTensor) {
  archive(x.value);
  archive.choice(x.layout, HeadTensor::Layout::numbers_first);
  archive(x.offset, x.anchor_step, x.count);
}

SACCADE_FIELDS(PriorBoxes) {
  archive(x.map, x.sizes, x.variances, x.offset, x.step_x, x.step_y, x.image_width, x.image_height, x.clip);
}

SACCADE_FIELDS(HeadLevel) {
  archive(x.coding);
  archive.choice(x.strides, HeadLevel::Strides::input);
  archive(x.anchor_count, x.anchors, x.anchors_in_cells, x.boxes, x.scores, x.objectness, x.class_ids,
          x.priors);
}

SACCADE_FIELDS(hal::Suppression) {
  archive(x.enabled, x.across_classes, x.iou, x.distance_power, x.eta, x.class_top_k, x.max_candidates,
          x.max_detections);
}

SACCADE_FIELDS(Head) { archive(x.levels, x.classes, x.background, x.suppression); }

SACCADE_FIELDS(Preprocessing) {
  archive.choice(x.fit, hal::Preprocess::Fit::top_left);
  archive(x.bgr, x.fill, x.mean, x.scale);
}

SACCADE_FIELDS(Model) {
  archive(x.family, x.verdict, x.preprocessing, x.labels, x.score, x.classes, x.why_fixed_size, x.why_no_head,
          x.hints.activation_bits, x.head, x.graph);
}

#undef SACCADE_FIELDS

}  // namespace saccade::sac
