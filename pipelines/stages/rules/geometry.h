// Where an object stands, against zones and lines.
#pragma once

#include "pipelines/stages/rules/settings.h"
#include "saccade/detector.h"

namespace saccade::rules {

/// The bottom centre of a box in a picture of that size, kept just inside the picture.
Point foot_of(const Detection& box, int width, int height);

/// By the even-odd rule.
bool contains(const Polygon& polygon, Point point);

bool encloses_an_area(const Polygon& polygon);
/// Edges that only touch do not cross.
bool crosses_itself(const Polygon& polygon);

/// Measures between points in the pixels of one picture.
struct Ruler {
  double width = 1, height = 1;

  /// The distance to the polygon's outline: positive inside, negative outside. An edge that lies along the
  /// picture's border is no part of the outline, since nothing can be seen to cross it.
  double depth(const Polygon& polygon, Point point) const;

  /// The distance to the line, produced both ways: positive on its right, negative on its left.
  double offset(const LineSettings& line, Point point) const;

  /// Whether the nearest point of the line, produced both ways, lies between its ends.
  bool is_beside(const LineSettings& line, Point point) const;
};

/// Whether a step from one side of the line to the other passes between its two ends.
bool passes_between_ends(const LineSettings& line, Point before, Point after);

}  // namespace saccade::rules
