#include "runtime/tracking/extent.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "runtime/image/box.h"

namespace saccade::tracking {
namespace {

// How far an edge may move and be the same edge, in box sizes.
constexpr float kStillEdge = 0.08F;
constexpr float kParkedEdge = 0.12F;
constexpr float kSmallestPart = 0.15F;  ///< Of the area.

// Seconds.
constexpr float kParkingTime = 3;
/// A parked object has left when its boxes have been elsewhere for this long, and for `kStrays` frames.
constexpr float kLeavingTime = 0.3F;
constexpr int kStrays = 3;

/// A box that has lost this share of its height, and much less of its width, has lost its feet.
constexpr float kShrunk = 0.05F;
constexpr float kNarrowing = 0.7F;
/// No true height changes by this share from one frame to the next.
constexpr float kSudden = 0.16F;
// Seconds over which the size is averaged: while the feet are seen, and at most while they are hidden.
constexpr float kStatureMemory = 1;
constexpr float kHiddenMemory = 15;
/// A height is remembered for this many times as long as it was seen.
constexpr float kMemoryPerSight = 4;
constexpr float kLeastMemory = 0.1F;
/// How much of a hidden height is forgotten for each height travelled.
constexpr float kHiddenTravel = 0.5F;

/// How far each edge of `box` lies outside that of `other`, in sizes of `other`.
std::array<float, 4> protrusions(const Detection& box, const Detection& other) {
  const float size = std::max(std::sqrt(area_of(other)), 1.0F);
  return {(other.x1 - box.x1) / size, (other.y1 - box.y1) / size, (box.x2 - other.x2) / size,
          (box.y2 - other.y2) / size};
}

int shared_edges(const Detection& box, const Detection& other, float tolerance) {
  int count = 0;
  for (const float distance : protrusions(box, other)) count += std::abs(distance) <= tolerance ? 1 : 0;
  return count;
}

}  // namespace

bool is_part_of(const Detection& part, const Detection& whole) {
  if (intersection_of(part, whole) <= kSmallestPart * area_of(whole)) return false;
  const std::array<float, 4> outside = protrusions(part, whole);
  return *std::max_element(outside.begin(), outside.end()) <= kParkedEdge &&
         shared_edges(part, whole, kParkedEdge) >= 2;
}

Parking::Parking(const Detection& place, double still_for) : place_(place), still_for_(still_for) {}

bool Parking::see(const Detection& box, double seconds, bool leaving) {
  const bool same = shared_edges(box, place_, parked() ? kParkedEdge : kStillEdge) == 4;
  const bool part = !same && parked() && !leaving && is_part_of(box, place_);
  if (same) {
    const float share = 1 / static_cast<float>(++boxes_);
    for (const auto edge : {&Detection::x1, &Detection::y1, &Detection::x2, &Detection::y2})
      place_.*edge += share * (box.*edge - place_.*edge);
    still_for_ += seconds;
  }
  if (same || part) {
    strays_ = 0;
    stray_for_ = 0;
    return part;
  }
  stray_for_ += seconds;
  if (++strays_ >= (parked() ? kStrays : 2) && (!parked() || stray_for_ >= kLeavingTime))
    *this = Parking(box);
  return false;
}

void Parking::rescale(float across, float down) { place_ = scaled(place_, across, down); }

bool Parking::parked() const { return still_for_ >= kParkingTime; }

Stature::Feet Stature::see(const Detection& box, double seconds) {
  const Detection before = std::exchange(last_, box);
  const float width = box.x2 - box.x1, height = box.y2 - box.y1;
  const float shorter = height_ - height, narrower = width_ - width;
  const bool at_the_bottom = std::abs(box.y1 - before.y1) < std::abs(shorter) / 2;
  const bool sudden = std::abs(height - (before.y2 - before.y1)) > kSudden * height_;
  // Shares are compared by cross-multiplying, since a box may have no area.
  const bool receding = !sudden && narrower * height_ >= kNarrowing * shorter * width_;

  if (shorter > kShrunk * height_ && (feet_ == Feet::hidden || (at_the_bottom && !receding)))
    feet_ = Feet::hidden;
  else if (-shorter > kSudden * height_ && sudden && at_the_bottom)
    feet_ = Feet::revealed;
  else
    feet_ = Feet::seen;

  float forgotten = static_cast<float>(seconds) / kStatureMemory;
  if (feet_ == Feet::hidden) {
    // Its true size can change only as it moves.
    const float travel = std::hypot((box.x1 + box.x2 - before.x1 - before.x2) / 2, box.y1 - before.y1);
    const float memory = std::min(kHiddenMemory, kLeastMemory + kMemoryPerSight * known_for_);
    forgotten = static_cast<float>(seconds) / memory + kHiddenTravel * travel / height_;
  } else {
    known_for_ = sudden ? 0 : known_for_ + static_cast<float>(seconds);
  }
  const float share = feet_ != Feet::hidden && sudden ? 1 : 1 - std::exp(-forgotten);
  width_ -= share * narrower;
  height_ -= share * shorter;
  return feet_;
}

void Stature::rescale(float across, float down) {
  width_ *= across;
  height_ *= down;
  last_ = scaled(last_, across, down);
}

}  // namespace saccade::tracking
