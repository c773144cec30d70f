// What is known of an object beyond the box that shows: the place where it is parked, and its hidden feet.
#pragma once

#include "saccade/detector.h"

namespace saccade::tracking {

/// Whether `part` is what would be left of `whole` with something in front of it: it lies within it, and has
/// two of its edges.
bool is_part_of(const Detection& part, const Detection& whole);

/// Whether an object stands still, where, and for how long.
class Parking {
 public:
  explicit Parking(const Detection& place, double still_for = 0);

  /// `seconds` have passed since the last sighting. Returns whether `box` is a part of the parked object.
  /// `leaving` says that it is cut by the picture's border, with nothing in front to explain its shrinking.
  bool see(const Detection& box, double seconds, bool leaving);
  /// It is as it was last seen.
  void wait(double seconds) { still_for_ += strays_ == 0 ? seconds : 0; }
  void rescale(float across, float down);

  bool parked() const;
  const Detection& place() const { return place_; }
  double still_for() const { return still_for_; }

 private:
  Detection place_;  ///< The mean of its boxes since it stopped.
  int boxes_ = 1;
  double still_for_;
  int strays_ = 0;  ///< Boxes in a row that were elsewhere.
  double stray_for_ = 0;
};

/// An object's whole height, which its box loses when something stands in front of its legs.
class Stature {
 public:
  enum class Feet { seen, hidden, revealed };

  explicit Stature(const Detection& box) : width_(box.x2 - box.x1), height_(box.y2 - box.y1), last_(box) {}

  /// `revealed` means that the box has grown downwards at once, so the earlier ones had no feet.
  Feet see(const Detection& box, double seconds);
  void rescale(float across, float down);

  float height() const { return height_; }

 private:
  float width_, height_;  ///< Over the last second or so.
  float known_for_ = 0;   ///< Seconds of boxes that bear that size out.
  Detection last_;
  Feet feet_ = Feet::seen;
};

}  // namespace saccade::tracking
