// Oriented boxes, and their suppression. C++14.
//
// They are trained, and suppressed by their makers, as Gaussians: the overlap of two is 1 less their
// Hellinger distance (ProbIoU). A box is dropped when any better one of its class overlaps it, kept or not
// (Fast NMS), so that every pair can be judged at once. The three kernels run in order, over all the
// candidates, ranked.
#pragma once

#include "hal/portable/extras.h"

namespace saccade {
namespace hal {

struct Direction {
  float cosine, sine;
};

/// Good to 1e-6 over a few turns. Unlike the C libraries' functions, it is the same everywhere.
SACCADE_PORTABLE Direction exact_direction(float angle) {
  const float shifted = fmaf(angle, 0.636619772F, kRoundingMagic), quarters = shifted - kRoundingMagic;
  const float r = fmaf(quarters, 4.37113883e-8F, fmaf(quarters, -1.57079637F, angle)), s = r * r;
  const float sine = r * (1 - s / 6 * (1 - s / 20 * (1 - s / 42)));
  const float cosine = 1 - s / 2 * (1 - s / 12 * (1 - s / 30 * (1 - s / 56)));
  const uint32_t quarter = bit_cast<uint32_t>(shifted);
  const float sign = (quarter & 2U) == 0 ? 1.F : -1.F;
  return (quarter & 1U) == 0 ? Direction{sign * cosine, sign * sine} : Direction{-sign * sine, sign * cosine};
}

/// `box` is what the anchor's four numbers give with no angle.
SACCADE_PORTABLE TurnedBox decode_turned(const AnchorExtras& extras, const Box& box) {
  const ExtraCoding& c = extras.in->coding;
  const Direction d = exact_direction((c.logistic ? sigmoid(extras[0]) : extras[0]) * c.gain + c.offset);
  TurnedBox turned{
      (box.x1 + box.x2) * 0.5F, (box.y1 + box.y2) * 0.5F, box.x2 - box.x1, box.y2 - box.y1, d.cosine, d.sine};
  if (!c.from_cell) return turned;
  const Coding& grid = extras.in->level.coding;
  const float x = (static_cast<float>(extras.anchor.column) + 0.5F) * grid.stride_x, dx = turned.x - x;
  const float y = (static_cast<float>(extras.anchor.row) + 0.5F) * grid.stride_y, dy = turned.y - y;
  turned.x = x + dx * d.cosine - dy * d.sine;
  turned.y = y + dx * d.sine + dy * d.cosine;
  return turned;
}

/// The mean and covariance of the points of a box.
struct Gaussian {
  float x, y, xx, yy, xy;
  float spread;  ///< The root of the determinant.
};

SACCADE_PORTABLE Gaussian gaussian_of(const TurnedBox& b) {
  const float along = b.width * b.width / 12, across = b.height * b.height / 12;
  const float cc = b.cosine * b.cosine, ss = b.sine * b.sine;
  return {b.x,
          b.y,
          along * cc + across * ss,
          along * ss + across * cc,
          (along - across) * b.cosine * b.sine,
          fabsf(b.width * b.height) / 12};
}

/// Whether ProbIoU is above `limit`. With B the Bhattacharyya coefficient, it is 1 - sqrt(1 - B).
SACCADE_PORTABLE bool overlaps(const Gaussian& a, const Gaussian& b, float limit) {
  const float xx = a.xx + b.xx, yy = a.yy + b.yy, xy = a.xy + b.xy, dx = a.x - b.x, dy = a.y - b.y;
  const float determinant = xx * yy - xy * xy;
  const float distance = (xx * dy * dy + yy * dx * dx - 2 * xy * dx * dy) * 0.25F;
  constexpr float kFarApart = 16;  // B is then below FP32's step at 1
  if (!(distance < kFarApart * determinant)) return false;
  const float coefficient = exact_exp(-distance / determinant) * sqrtf(4 * a.spread * b.spread / determinant);
  return coefficient > 1 - (1 - limit) * (1 - limit);
}

/// What the kernels know of each candidate.
struct OrientedCandidates {
  BoxLists ranked;
  Arrays<Gaussian> gaussians;
  Arrays<uint8_t> dropped;
};

/// An index is a candidate.
struct GaussiansKernel {
  ExtraLevels head;
  OrientedCandidates candidates;

  SACCADE_PORTABLE void operator()(int64_t sample, int64_t index) const {
    if (index >= candidates.ranked.of(sample)->boxes) return;
    const Box box = candidates.ranked.boxes(sample)[index];
    candidates.gaussians.of(sample)[index] = gaussian_of(decode_turned(head.find(sample, box.anchor), box));
    candidates.dropped.of(sample)[index] = 0;
  }
};

/// `sharers` indices divide the better ones of each candidate among them.
struct OrientedOverlapsKernel {
  OrientedCandidates candidates;
  float iou;
  bool across_classes;
  int sharers;

  SACCADE_PORTABLE void operator()(int64_t sample, int64_t index) const {
    const int place = static_cast<int>(index) / sharers;
    if (place >= candidates.ranked.of(sample)->boxes) return;
    const Box* boxes = candidates.ranked.boxes(sample);
    const Gaussian* gaussians = candidates.gaussians.of(sample);
    const Gaussian own = gaussians[place];
    const int class_id = boxes[place].class_id;
    for (int better = static_cast<int>(index) % sharers; better < place; better += sharers) {
      if ((across_classes || boxes[better].class_id == class_id) && overlaps(gaussians[better], own, iou)) {
        candidates.dropped.of(sample)[place] = 1;  // Sharers may all store this at once.
        return;
      }
    }
  }
};

/// Lists the best `most` that are left. An index is a candidate, or the place after the last, which counts.
struct OrientedSurvivorsKernel {
  ExtraLevels head;
  OrientedCandidates candidates;
  BoxLists output;
  Arrays<TurnedBox> turned;
  int most;

  SACCADE_PORTABLE void operator()(int64_t sample, int64_t index) const {
    ResultHeader header = *candidates.ranked.of(sample);
    const uint8_t* dropped = candidates.dropped.of(sample);
    if (index > header.boxes || (index < header.boxes && dropped[index] != 0)) return;
    int place = static_cast<int>(index);
    for (int better = 0; better < index; ++better) place -= dropped[better];
    if (index == header.boxes) {
      header.boxes = place < most ? place : most;
      *output.of(sample) = header;
    } else if (place < most) {
      const Box box = candidates.ranked.boxes(sample)[index];
      output.boxes(sample)[place] = box;
      turned.of(sample)[place] = decode_turned(head.find(sample, box.anchor), box);
    }
  }
};

}  // namespace hal
}  // namespace saccade

#define SACCADE_EXTRAS_KERNELS(X) \
  X(KeypointsKernel)              \
  X(MaskWindowsKernel)            \
  X(MasksKernel)                  \
  X(GaussiansKernel)              \
  X(OrientedOverlapsKernel)       \
  X(OrientedSurvivorsKernel)
