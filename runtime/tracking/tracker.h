// Follows the objects of one camera from frame to frame.
#pragma once

#include <cstdint>
#include <vector>

#include "saccade/detector.h"

namespace saccade::tracking {

/// Boxes down to this score can keep a track alive.
constexpr float kWeakScore = 0.1F;

/// Seconds for which an object may be hidden and keep its track.
struct TrackerSettings {
  double lost_after = 1.5;  ///< One that was moving.
  double parked_for = 600;  ///< One that stood still.
};

struct Sighting {
  std::int64_t track_id = 0;
  /// Seen often enough to be believed. An unconfirmed track may still prove to be a flicker.
  bool confirmed = false;
  /// The detector's box, with the class that the track has had most.
  Detection detection;
  Detection smoothed;  ///< The same, with the filter's box.
};

struct TrackedFrame {
  /// Seconds on the tracker's clock, which leaves out any step in the caller's.
  double time = 0;
  /// For each detection its track, counting from 1; 0 for a weak box that continues none. Boxes of one object
  /// under two classes share a track.
  std::vector<std::int64_t> ids;
  std::vector<Sighting> sightings;  ///< One for each track seen in this frame, oldest first.
  std::vector<std::int64_t> ended;  ///< Tracks given up, confirmed or not.
};

class Tracker {
 public:
  explicit Tracker(TrackerSettings settings = {});
  Tracker(Tracker&&) noexcept;
  Tracker& operator=(Tracker&&) noexcept;
  ~Tracker();

  /// `seconds` is the frame's time on any clock. Only a box that scores above `score` starts a track.
  TrackedFrame update(double seconds, const Detections& detections, float score);

  /// For a camera that has changed its resolution by these factors.
  void rescale(float across, float down);

  /// Ends every track. Ids go on from where they were.
  void clear();

 private:
  struct Track;
  class Matcher;

  double advance(double seconds);

  TrackerSettings settings_;
  std::vector<Track> tracks_;
  std::int64_t next_id_ = 1;
  bool started_ = false;
  double last_seconds_ = 0;  ///< On the caller's clock.
  double time_ = 0;
  double interval_ = 0;  ///< The usual time between frames; 0 until there have been two.
};

}  // namespace saccade::tracking
