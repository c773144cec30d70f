// Scores, boxes and overlaps of a detection head, with the same bits on every backend. C++14.
//
// An anchor takes part when its objectness, if it has one, is above the threshold. Each of its enabled
// classes whose score is above the threshold is then a candidate.
#pragma once

#include "hal/portable/box_coding.h"
#include "hal/portable/numerics.h"

namespace saccade {
namespace hal {

struct Anchor {
  int row, column, slot;
};

struct HeadTensor {
  const float* data;  ///< Null when the head has no such tensor.
  int64_t sample;     ///< Strides, in floats.
  int row, column, slot, number;

  SACCADE_PORTABLE const float* at(int64_t index, Anchor a) const {
    return data + index * sample + (a.row * row + a.column * column + a.slot * slot);
  }
};

struct Level {
  Coding coding;
  int rows, columns, slots;
  int scores_each;   ///< The classes; or 1, with `class_ids`.
  int first_anchor;  ///< The anchors of all the levels are numbered together.
  HeadTensor boxes, scores, objectness, class_ids, priors;
  const float* anchor_sizes;

  SACCADE_PORTABLE int anchors() const { return rows * columns * slots; }
  SACCADE_PORTABLE Anchor anchor(int index) const {
    const int cell = index / slots;
    return {cell / columns, cell % columns, index % slots};
  }
};

/// Scores one anchor's classes.
struct Scorer {
  const float* numbers;
  int stride;
  ScoreFunction function;
  float objectness, largest, total;

  SACCADE_PORTABLE float of_number(float x) const {
    if (function == ScoreFunction::logistic) x = sigmoid(x);
    if (function == ScoreFunction::softmax) x = exact_exp(x - largest) / total;
    return x * objectness;
  }
  SACCADE_PORTABLE float operator()(int index) const { return of_number(numbers[index * stride]); }
};

/// `number` is what the objectness tensor holds.
SACCADE_PORTABLE float objectness_of(const Level& level, float number) {
  return level.coding.objectness == ScoreFunction::logistic ? sigmoid(number) : number;
}

/// `objectness` is 1 for a head without it.
SACCADE_PORTABLE Scorer make_scorer(const Level& level, int64_t sample, Anchor anchor, float objectness) {
  Scorer s{level.scores.at(sample, anchor), level.scores.number, level.coding.scores, objectness, 0, 0};
  if (s.function == ScoreFunction::softmax) {
    s.largest = s.numbers[0];
    for (int c = 1; c < level.scores_each; ++c) s.largest = fmaxf(s.largest, s.numbers[c * s.stride]);
    for (int c = 0; c < level.scores_each; ++c) s.total += exact_exp(s.numbers[c * s.stride] - s.largest);
  }
  return s;
}

/// The class of an anchor's score number `index`, or -1 where the head names none of `classes`.
SACCADE_PORTABLE int class_of(const Level& level, int64_t sample, Anchor anchor, int index, int classes) {
  if (level.class_ids.data == nullptr) return index;
  const float id = *level.class_ids.at(sample, anchor);
  return id >= 0 && id < static_cast<float>(classes) ? static_cast<int>(id) : -1;
}

/// Candidates sort by falling key: by score, which is positive, and then by rising anchor and class.
SACCADE_PORTABLE uint64_t candidate_key(float score, int anchor, int class_id, int classes) {
  const uint32_t position = static_cast<uint32_t>(anchor) * classes + class_id;
  return static_cast<uint64_t>(bit_cast<uint32_t>(score)) << 32 | ~position;
}
SACCADE_PORTABLE float key_score(uint64_t key) { return bit_cast<float>(static_cast<uint32_t>(key >> 32)); }
SACCADE_PORTABLE uint32_t key_position(uint64_t key) { return ~static_cast<uint32_t>(key); }

/// One of an anchor's four box numbers.
SACCADE_PORTABLE float box_number(const Level& level, int64_t sample, Anchor anchor, int side) {
  const int bins = level.coding.bins, stride = level.boxes.number;
  const float* t = level.boxes.at(sample, anchor) + side * bins * stride;
  if (bins == 1) return *t;
  float largest = *t, total = 0, moment = 0;
  for (int i = 1; i < bins; ++i) largest = fmaxf(largest, t[i * stride]);
  for (int i = 0; i < bins; ++i) {
    const float weight = exact_exp(t[i * stride] - largest);
    total += weight;
    moment = fmaf(weight, static_cast<float>(i), moment);
  }
  return moment / total;
}

struct Corners {
  float x1, y1, x2, y2;
};

SACCADE_PORTABLE Corners centred(float x, float y, float width, float height) {
  return {x - width * 0.5F, y - height * 0.5F, x + width * 0.5F, y + height * 0.5F};
}

SACCADE_PORTABLE Corners grid_box(const Level& level, Anchor anchor, const float (&t)[4]) {
  const Coding& c = level.coding;
  float f[4];
  for (int i = 0; i < 4; ++i) f[i] = c.box_logits ? sigmoid(t[i]) : t[i];
  const float shift = (c.xy_scale - 1) * 0.5F;
  const bool square = c.boxes == BoxCoding::grid_square;
  const float* size = level.anchor_sizes + 2 * anchor.slot;
  return centred((static_cast<float>(anchor.column) + f[0] * c.xy_scale - shift) * c.stride_x,
                 (static_cast<float>(anchor.row) + f[1] * c.xy_scale - shift) * c.stride_y,
                 (square ? 4 * f[2] * f[2] : exact_exp(t[2])) * size[0],
                 (square ? 4 * f[3] * f[3] : exact_exp(t[3])) * size[1]);
}

SACCADE_PORTABLE Corners prior_box(const Level& level, int64_t sample, Anchor anchor, const float (&t)[4]) {
  const float* numbers = level.priors.at(sample, anchor);
  float p[4], d[4];
  for (int i = 0; i < 4; ++i) {
    p[i] = numbers[i * level.priors.number];
    d[i] = numbers[(4 + i) * level.priors.number] * t[i];
  }
  float width = p[2] - p[0], height = p[3] - p[1];
  if (level.coding.boxes == BoxCoding::prior_centre_size)
    return centred((p[0] + p[2]) * 0.5F + d[0] * width, (p[1] + p[3]) * 0.5F + d[1] * height,
                   width * exact_exp(d[2]), height * exact_exp(d[3]));
  if (level.coding.boxes == BoxCoding::prior_corner) width = height = 1;
  return {p[0] + d[0] * width, p[1] + d[1] * height, p[2] + d[2] * width, p[3] + d[3] * height};
}

/// An anchor's box in network pixels, from its four `box_number`s.
SACCADE_PORTABLE Corners decode_box(const Level& level, int64_t sample, Anchor anchor, const float (&t)[4]) {
  const float centre = 0.5F + level.coding.centre_shift;
  const float x = static_cast<float>(anchor.column) + centre, y = static_cast<float>(anchor.row) + centre;
  Corners b{t[0], t[1], t[2], t[3]};
  switch (level.coding.boxes) {
    case BoxCoding::grid_exp:
    case BoxCoding::grid_square: return grid_box(level, anchor, t);
    case BoxCoding::distances: b = {x - t[0], y - t[1], x + t[2], y + t[3]}; break;
    case BoxCoding::prior_centre_size:
    case BoxCoding::prior_corner:
    case BoxCoding::prior_corner_size: b = prior_box(level, sample, anchor, t); break;
    case BoxCoding::centre_size: b = centred(t[0], t[1], t[2], t[3]); break;
    case BoxCoding::corners_xy: break;
    case BoxCoding::corners_yx: b = {t[1], t[0], t[3], t[2]}; break;
  }
  const float across = level.coding.stride_x, down = level.coding.stride_y;
  return {b.x1 * across, b.y1 * down, b.x2 * across, b.y2 * down};
}

/// Whether two boxes overlap by more than `limit`, which is not negative.
SACCADE_PORTABLE bool overlaps(Corners a, Corners b, float limit, float distance_power) {
  const float width = fminf(a.x2, b.x2) - fmaxf(a.x1, b.x1), height = fminf(a.y2, b.y2) - fmaxf(a.y1, b.y1);
  if (!(width > 0 && height > 0)) return false;
  const float shared = width * height;
  const float either = (a.x2 - a.x1) * (a.y2 - a.y1) + (b.x2 - b.x1) * (b.y2 - b.y1) - shared;
  if (!(shared > limit * either)) return false;
  if (distance_power == 0) return true;
  const float across = fmaxf(a.x2, b.x2) - fminf(a.x1, b.x1), down = fmaxf(a.y2, b.y2) - fminf(a.y1, b.y1);
  const float dx = (a.x1 + a.x2 - b.x1 - b.x2) * 0.5F, dy = (a.y1 + a.y2 - b.y1 - b.y2) * 0.5F;
  return shared / either - powf((dx * dx + dy * dy) / (across * across + down * down), distance_power) >
         limit;
}

}  // namespace hal
}  // namespace saccade
