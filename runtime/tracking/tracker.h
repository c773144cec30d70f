// Follows the objects of one camera from frame to frame.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "saccade/detector.h"

namespace saccade::tracking {

/// Boxes down to this score can keep a track alive.
constexpr float kWeakScore = 0.1F;

/// Seconds for which an object may be hidden and keep its track.
struct TrackerSettings {
  double lost_after = 3;    ///< One that was moving.
  double parked_for = 600;  ///< One that stood still. With 0, nothing is taken for parked.
};

struct Sighting {
  std::int64_t track_id = 0;
  /// Seen often enough to be believed. An unconfirmed track may still prove to be a flicker.
  bool confirmed = false;
  /// The detector's box, with the class that the track has had most.
  Detection detection;
  Detection smoothed;  ///< The same, with the filter's box.
  Detection whole;     ///< The detector's box with what is hidden of the object put back: where it stands.
  /// Its feet have come into view for the first time, so it never stood where its earlier boxes did.
  bool feet_revealed = false;
};

/// All that is needed to know a parked object again.
struct ParkedObject {
  std::int64_t track_id = 0;
  Detection box;
  double still_for = 0, hidden_for = 0;  ///< Seconds.
};

struct TrackedFrame {
  /// Seconds on the tracker's clock, which leaves out any step in the caller's.
  double time = 0;
  /// For each detection its track, counting from 1; 0 for a weak box that continues none. Boxes of one
  /// object, under two classes or of its parts, share a track.
  std::vector<std::int64_t> ids;
  std::vector<Sighting> sightings;  ///< One for each track seen in this frame, oldest first.
  std::vector<std::int64_t> ended;  ///< Tracks given up, confirmed or not.
  std::vector<ParkedObject> parked;
};

class Track;

class Tracker {
 public:
  explicit Tracker(TrackerSettings settings = {});
  Tracker(Tracker&&) noexcept;
  Tracker& operator=(Tracker&&) noexcept;
  ~Tracker();

  /// Tracks go on.
  void configure(TrackerSettings settings) { settings_ = settings; }

  /// Optional, but it tells an object that leaves the picture from one that is being hidden. Tracks follow a
  /// change of size.
  void set_picture(int width, int height);

  /// `seconds` is the frame's time on any clock. Only a box that scores above `score` starts a track.
  TrackedFrame update(double seconds, const Detections& detections, float score);
  /// The same, with a threshold for each detection.
  TrackedFrame update(double seconds, const Detections& detections, const std::vector<float>& scores);

  /// For a frame that was not looked at, since nothing has moved since the last. It gives that one's tracks
  /// again.
  TrackedFrame hold(double seconds);
  /// Whether there was such a frame, with so many detections.
  bool can_hold(std::size_t detections) const { return started_ && detections == last_ids_.size(); }

  bool empty() const;
  /// Oldest first, hidden or not.
  std::vector<ParkedObject> parked() const;
  /// Ends every track, and then knows only these. Ids go on from where they were, or from after the highest
  /// here.
  void clear(const std::vector<ParkedObject>& parked = {});

 private:
  struct Step {
    double seconds = 0;     ///< On the tracker's clock.
    bool long_gap = false;  ///< Too long to predict across.
    bool outage = false;    ///< A long gap, and not the camera's usual one.
  };

  Step advance(double seconds);
  void predict(double seconds, const Detections& detections, const std::vector<bool>& strong);
  bool is_leaving(const Track& track, const Detections& detections, int index) const;
  void start_tracks(const Detections& detections, const std::vector<bool>& strong, TrackedFrame& frame);
  /// Those that have been hidden for too long, and those that `also_ends` picks.
  void end_tracks(TrackedFrame& frame, const std::function<bool(Track&)>& also_ends);
  bool is_duplicate(Track& track, std::vector<std::int64_t>& ids);

  TrackerSettings settings_;
  std::vector<Track> tracks_;  ///< Oldest first.
  std::vector<std::int64_t> last_ids_;
  std::int64_t next_id_ = 1;
  int width_ = 0, height_ = 0;
  bool started_ = false;
  double last_seconds_ = 0;  ///< On the caller's clock.
  double time_ = 0;
  double interval_ = 0;  ///< The usual time between frames; 0 until there have been two.
};

}  // namespace saccade::tracking
