// Follows objects from frame to frame.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "saccade/detector.h"

namespace saccade {

/// What is left empty is as in the service.
struct TrackerOptions {
  /// Only a detection that scores above this starts a track. Weaker ones, down to 0.1, can continue one.
  std::optional<float> score;
  std::optional<double> lost_after;  ///< Seconds for which a moving object may be hidden and keep its track.
  std::optional<double> parked_for;  ///< The same, for one that stood still.
};

/// The service's tracker, for one camera. Use it from one thread at a time.
class Tracker {
 public:
  explicit Tracker(const TrackerOptions& options = {});
  Tracker(Tracker&&) noexcept;
  Tracker& operator=(Tracker&&) noexcept;
  ~Tracker();

  /// Takes the next frame's detections, and its time on any clock. Returns each detection's track, counting
  /// from 1, or 0 for a weak one that continues no track. Throws InputError for a number that is not finite.
  std::vector<std::int64_t> update(double seconds, const Detections& detections);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace saccade
