// From a detection head's numbers to boxes.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "hal/portable/box_coding.h"
#include "hal/program/common/checks.h"
#include "hal/program/common/cost.h"

namespace saccade::hal {

/// One grid of a detection head. Every view is `f32`, of dims rows x columns x anchors x numbers.
struct HeadLevel {
  struct Extras {
    View numbers;
    ExtraCoding coding;
  };

  Coding coding;
  View boxes;                      ///< 4 * bins numbers.
  View scores;                     ///< One number for each class; or just one, with `class_ids`.
  std::optional<View> objectness;  ///< One number.
  std::optional<View> class_ids;   ///< One number.
  std::optional<View> priors;      ///< Eight numbers.
  std::vector<float> anchors;      ///< Width and height of each anchor, in network pixels.
  std::optional<Extras> extras;    ///< On every level, or on none.

  void check(std::int64_t classes) const {
    const std::vector<std::int64_t>& grid = boxes.dims;
    const auto check_numbers = [&](const View& view, std::int64_t numbers) {
      require(view.type == Type::f32 && view.dims.size() == 4 && view.dims[3] == numbers &&
                  std::equal(view.dims.begin(), view.dims.end() - 1, grid.begin()),
              "the parts of a detection head do not agree in shape");
    };
    require(coding.bins >= 1, "a head's boxes need at least one bin");
    check_numbers(boxes, std::int64_t{4} * coding.bins);
    check_numbers(scores, class_ids ? 1 : classes);
    if (objectness) check_numbers(*objectness, 1);
    if (class_ids) check_numbers(*class_ids, 1);
    if (priors) check_numbers(*priors, 8);
    if (extras)
      check_numbers(extras->numbers, extras->numbers.dims.size() == 4 ? extras->numbers.dims[3] : 0);
    if (coding.boxes == BoxCoding::grid_exp || coding.boxes == BoxCoding::grid_square)
      require(static_cast<std::int64_t>(anchors.size()) == 2 * grid[2], "a head lacks its anchors' sizes");
    if (coding.boxes == BoxCoding::prior_centre_size || coding.boxes == BoxCoding::prior_corner ||
        coding.boxes == BoxCoding::prior_corner_size)
      require(priors.has_value(), "a head lacks its priors");
  }
};

/// Heads -> boxes. Every (anchor, class) whose score is above the threshold is a candidate.
struct Detect {
  /// What masks are weighted sums of.
  struct Prototypes {
    View numbers;  ///< `f32`, of dims rows x columns x 1 x prototypes.
    float stride_x = 1, stride_y = 1;
  };

  std::vector<HeadLevel> levels;
  float score = 0.25F;
  std::vector<std::uint8_t> class_enabled;  ///< One entry for each class; 0 for a background class.
  Suppression suppression;
  std::optional<Prototypes> prototypes;

  bool has_extras() const { return levels[0].extras.has_value(); }
  bool has_extras(ExtraCoding::Kind kind) const {
    return has_extras() && levels[0].extras->coding.kind == kind;
  }

  std::string name() const { return "detect"; }
  Views inputs() const {
    Views views;
    for (const HeadLevel& level : levels) {
      views.insert(views.end(), {&level.boxes, &level.scores});
      for (const std::optional<View>* part : {&level.objectness, &level.class_ids, &level.priors})
        if (*part) views.push_back(&**part);
      if (level.extras) views.push_back(&level.extras->numbers);
    }
    if (prototypes) views.push_back(&prototypes->numbers);
    return views;
  }
  Views outputs() const { return {}; }
  Cost cost() const { return {}; }

  void check() const {
    const auto classes = static_cast<std::int64_t>(class_enabled.size());
    require(classes > 0 && !levels.empty(), "a detection head needs a grid and a class");
    require(suppression.max_candidates > 0 && suppression.max_detections > 0,
            "the limits on candidates and detections must be positive");
    std::int64_t scores = 0;
    for (const HeadLevel& level : levels) {
      level.check(classes);
      scores += checked_product({level.boxes.dims[0], level.boxes.dims[1], level.boxes.dims[2], classes});
      require(scores <= kMaxInt, "a detection head has too many scores");
      require(level.extras.has_value() == has_extras(), "only some levels of a head have extras");
    }
    require(prototypes.has_value() == has_extras(ExtraCoding::Kind::mask),
            "masks and prototypes go together");
    if (has_extras()) check_extras();
  }

  void check_extras() const {
    constexpr std::int64_t kMostNumbers = 4096, kMostCells = 1 << 22, kMostBoxes = 1 << 17;
    const HeadLevel::Extras& first = *levels[0].extras;
    const std::int64_t count = first.numbers.dims[3];
    const int each = first.coding.point_numbers;
    for (const HeadLevel& level : levels)
      require(has_extras(level.extras->coding.kind) && level.extras->numbers.dims[3] == count &&
                  level.extras->coding.point_numbers == each,
              "the levels of a head differ in their extras");
    require(count >= 1 && count <= kMostNumbers &&
                std::max(suppression.max_candidates, suppression.max_detections) <= kMostBoxes,
            "a head's boxes carry no numbers, or too many");
    if (has_extras(ExtraCoding::Kind::keypoints))
      require((each == 2 || each == 3) && count % each == 0, "a keypoint has two numbers or three");
    if (!prototypes) return;
    const View& maps = prototypes->numbers;
    require(maps.type == Type::f32 && maps.dims.size() == 4 && maps.dims[2] == 1 && maps.dims[3] == count &&
                maps.dims[0] >= 1 && maps.dims[1] >= 1 && maps.dims[0] * maps.dims[1] <= kMostCells,
            "a head's prototypes do not match its weights, or are too large");
  }
};

}  // namespace saccade::hal
