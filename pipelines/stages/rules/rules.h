// Turns one camera's tracks into events.
#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "pipelines/core/result.h"
#include "pipelines/stages/rules/event.h"
#include "pipelines/stages/rules/parked.h"
#include "pipelines/stages/rules/settings.h"
#include "runtime/tracking/tracker.h"

namespace saccade::rules {

/// A sighting is judged when the next one has come, by the median of it and its two neighbours. That leaves a
/// steady path exactly as it is and takes out a box that jumps for one frame. So an event comes a frame late,
/// and carries the time and box of the frame that showed it.
class Rules {
 public:
  /// Tracks go on. A zone keeps its occupants, by name, and an unchanged line keeps their sides.
  void configure(RuleSettings settings);
  const RuleSettings& settings() const { return settings_; }

  /// Running totals are left for the caller to fill in.
  std::vector<Event> update(const FrameResult& frame, const tracking::TrackedFrame& tracked);

  /// Takes over objects of an earlier run, with the events that they have had. The tracker's clock is at 0.
  void inherit(const std::string& camera, const std::vector<Resident>& residents);
  /// The objects that are parked, oldest first.
  std::vector<Resident> residents() const;

  /// Ends every track but the parked ones.
  std::vector<Event> pause();
  /// Ends every track.
  std::vector<Event> finish();

  std::int64_t occupancy(const std::string& zone) const;

 private:
  struct Step {
    double time = 0;  ///< On the tracker's clock.
    std::chrono::system_clock::time_point captured;
    double pts_ms = 0;
    std::int64_t frame = 0;
    Detection box;
    Point foot;
    int width = 0, height = 0;
    bool feet_revealed = false;
  };

  /// Which side of a boundary an object is on. It flips the moment that the object crosses, but after that
  /// not again until the object has been a margin clear of the boundary, so jitter counts once.
  struct Latch {
    bool positive = false;
    bool armed = true;
    /// Returns whether it flipped.
    bool update(double distance, double margin);
  };

  struct Visit {
    Latch latch;
    bool inside = false;   ///< And of a class that the zone looks for.
    bool counted = false;  ///< It has stayed long enough to have entered.
    bool dwelt = false;
    double since = 0;
  };

  struct Passage {
    Latch latch;
    bool placed = false;   ///< It has been clearly on one side.
    bool right = false;    ///< The side at the last step, however narrowly.
    bool through = false;  ///< It last changed sides between the line's ends.
    /// When it was first seen, if it has been within the margin ever since.
    std::optional<double> found_on_it;
  };

  struct Object {
    std::int64_t id = 0;
    int class_id = 0;
    std::string label;
    bool appeared = false;
    bool inherited = false;
    double first_time = 0;
    std::deque<Step> waiting;
    Step step;       ///< The last one judged.
    Point position;  ///< Its foot, after the median.
    std::map<std::string, Visit> visits;
    std::map<std::string, Passage> passages;
  };

  void judge_next(Object& object);
  void judge_zone(Object& object, const ZoneSettings& zone);
  void judge_line(Object& object, const LineSettings& line, Point before);
  void leave(Object& object, const std::string& zone);
  void end(Object& object);
  Event& emit(const Object& object, EventType type, const std::string& name = {});

  RuleSettings settings_;
  std::string camera_;
  std::map<std::int64_t, Object> objects_;
  std::vector<tracking::ParkedObject> parked_;  ///< As of the last frame.
  int width_ = 0, height_ = 0;                  ///< Of that frame.
  std::map<std::string, std::int64_t> occupancy_;
  std::vector<Event> events_;  ///< Not yet returned.
};

}  // namespace saccade::rules
