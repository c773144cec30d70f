// One object, as the tracker knows it.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "runtime/tracking/box_filter.h"
#include "runtime/tracking/extent.h"
#include "runtime/tracking/tracker.h"

namespace saccade::tracking {

class Track {
 public:
  Track(std::int64_t id, const Detection& first);
  explicit Track(const ParkedObject& object);

  /// `seconds` have passed since the last frame. For `leaving`, see `Parking::see`.
  void see(const Detection& detection, double seconds, bool leaving);
  void miss(double seconds);
  /// Nothing has moved for `seconds`. That is no further evidence for a track.
  void hold(double seconds);
  void unpark() { parking_ = Parking(last_); }
  /// Nothing was watched for a while. An object that was in view should be there still, or it has gone.
  void interrupt() { awaited_ = awaited_ || fresh(); }
  /// In this frame it lay on an older track of another class. Returns whether it has mostly done so.
  bool double_another();
  void rescale(float across, float down);

  std::int64_t id() const { return id_; }
  int class_id() const { return last_.class_id; }
  bool confirmed() const { return confirmed_; }
  bool seen() const { return misses_ == 0; }
  /// Seen a moment ago.
  bool fresh() const;
  double unseen() const { return unseen_; }
  bool parked() const { return parking_.parked(); }
  bool expired(const TrackerSettings& settings) const;
  const Detection& last() const { return last_; }
  /// Where it is parked, or else was last seen.
  const Detection& place() const { return parked() ? parking_.place() : last_; }

  Sighting sighting() const;
  ParkedObject as_parked() const;

  BoxFilter filter;

 private:
  void vote(const Detection& detection);

  std::int64_t id_;
  Parking parking_;
  Stature stature_;
  Detection last_;
  Detection whole_;
  bool feet_revealed_ = false;
  std::vector<std::pair<int, double>> votes_;  ///< Each class's summed score, the leader first.
  std::int64_t hits_ = 1;
  std::int64_t doubled_ = 0;
  int misses_ = 0;
  double age_ = 0;
  double unseen_ = 0;
  double evidence_;  ///< The sum of its scores.
  bool confirmed_ = false;
  bool awaited_ = false;
};

}  // namespace saccade::tracking
