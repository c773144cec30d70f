// How a detection head's numbers become boxes and scores. C++14.
#pragma once

#include "hal/portable/numerics.h"

namespace saccade {
namespace hal {

/// With t0..t3 an anchor's numbers, (col, row) its cell, and results in network pixels.
enum class BoxCoding : int {
  /// YOLO. f = the logistic function if `box_logits`, else nothing.
  /// cx = (col + f(t0) * xy_scale - (xy_scale - 1) / 2) * stride_x, w = e^t2 * anchor width.
  grid_exp,
  /// As `grid_exp`, but w = (2 * f(t2))^2 * anchor width.
  grid_square,
  /// Distances left, top, right, bottom from the cell's centre, in strides. With `bins` > 1 each is the mean
  /// of a softmax over that many consecutive numbers.
  distances,
  /// SSD. `priors` holds x1, y1, x2, y2 and four variances; results are multiplied by the strides.
  prior_centre_size,
  prior_corner,
  prior_corner_size,
  /// Already decoded; results are multiplied by the strides.
  centre_size,
  corners_xy,
  corners_yx,
};

enum class ScoreFunction : int { none, logistic, softmax };

struct Coding {
  BoxCoding boxes = BoxCoding::corners_xy;
  bool box_logits = false;
  float xy_scale = 1;
  int bins = 1;
  float stride_x = 1, stride_y = 1;
  ScoreFunction scores = ScoreFunction::none;
  ScoreFunction objectness = ScoreFunction::none;  ///< `none` or `logistic`. It multiplies every score.
  float centre_shift = 0;  ///< In cells: `distances` are from so far right of and below the cell's centre.
};

/// What an anchor's further numbers t0, t1, ... are.
struct ExtraCoding {
  enum class Kind : int {
    mask,       ///< The weights of the prototypes.
    keypoints,  ///< For each, x = (col + t0 * gain + offset) * stride_x, y likewise, and perhaps a score.
    angle,      ///< t0 * gain + offset, in radians clockwise.
  };
  Kind kind = Kind::mask;
  /// The box turns about its cell's centre, not its own. Without it, keypoints are in pixels as they stand.
  bool from_cell = false;
  bool logistic = false;  ///< Of the angle's t0, or of a keypoint's score.
  float gain = 1, offset = 0;
  int point_numbers = 2;  ///< 3 where a keypoint has a score.
};

/// Greedy NMS within each class. Candidates are ordered by score, then by position in the head.
struct Suppression {
  bool enabled = true;  ///< End-to-end heads need only the ordering.
  bool across_classes = false;
  float iou = 0.45F;           ///< A box is dropped when its overlap with a kept one is above this.
  float distance_power = 0;    ///< When not 0, overlap = IoU - (centre distance^2 / diagonal^2)^power.
  float eta = 1;               ///< SSD: each kept box multiplies its class's `iou` by this, while above 0.5.
  int class_top_k = 0;         ///< SSD: when not 0, only so many candidates of each class take part.
  int max_candidates = 16384;  ///< Only the best so many of an image take part.
  int max_detections = 300;
};

/// In network pixels, not clipped.
struct Box {
  float x1, y1, x2, y2;
  float score;
  int class_id;
  int anchor;  ///< Numbered through the head's levels in order, and in each by row, column and slot.
};

/// A keypoint, in network pixels.
struct Landmark {
  float x, y, score;
};

/// In network pixels: its centre, its sides, and the direction of its width.
struct TurnedBox {
  float x, y, width, height, cosine, sine;
};

/// The prototypes' cells that a box's mask has.
struct MaskWindow {
  int column, row, columns, rows;
  int first;  ///< Where its logits start among those of all the boxes, row after row.

  SACCADE_PORTABLE int cells() const { return columns * rows; }
};

}  // namespace hal
}  // namespace saccade
