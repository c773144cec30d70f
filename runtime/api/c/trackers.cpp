// saccade_tracker.
#include "base/files.h"
#include "base/problems.h"
#include "base/text.h"
#include "runtime/api/c/handles.h"
#include "runtime/api/tracker_limits.h"
#include "saccade/tracker.h"

namespace saccade::c_api {
namespace {

struct TrackerObject : Object {
  static constexpr const char* kName = "tracker";

  explicit TrackerObject(const TrackerOptions& options) : tracker(options) {}

  std::mutex mutex;
  Tracker tracker;
};

double seconds_of(const std::string& key, const std::string& value) {
  const std::optional<std::chrono::milliseconds> duration = parse_duration(value);
  if (!duration)
    throw InputError(fmt::format("{} should be a time, such as 3s or 10m, not '{:.80}'", key, value));
  return std::chrono::duration<double>(*duration).count();
}

TrackerOptions tracker_options_of(const char* const* options) {
  TrackerOptions parsed;
  for (const auto& [key, value] : pairs_of(options)) {
    if (key == "lost_after") {
      parsed.lost_after = seconds_of(key, value);
    } else if (key == "parked_for") {
      parsed.parked_for = seconds_of(key, value);
    } else if (key == "score") {
      parsed.score = parse_fraction(value);
      if (!parsed.score) throw InputError(fmt::format("score should be a number, not '{:.80}'", value));
    } else {
      const std::string shown = printable(key.substr(0, 80));
      throw InputError(fmt::format("there is no tracker option '{}': {}", shown,
                                   suggestion(shown, {"score", "lost_after", "parked_for"})));
    }
  }
  return parsed;
}

}  // namespace

extern "C" {

saccade_status saccade_tracker_open(const char* const* options, saccade_tracker** tracker) {
  return guarded([&] {
    give_handle(tracker, "tracker",
                [&] { return std::make_shared<TrackerObject>(tracker_options_of(options)); });
  });
}

saccade_status saccade_tracker_update(saccade_tracker* tracker, double seconds,
                                      const saccade_detection* detections, size_t count, int64_t* ids) {
  return guarded([&] {
    const auto object = object_of<TrackerObject>(tracker);
    check_tracked_count(count);
    if (count > 0) required(ids, "ids");
    Detections boxes;
    for (std::size_t i = 0; i < count; ++i) {
      const saccade_detection& box = (&required(detections, "detections"))[i];
      boxes.push_back({box.class_id, box.score, box.x1, box.y1, box.x2, box.y2});
    }
    const std::lock_guard<std::mutex> lock(object->mutex);
    for (const std::int64_t id : object->tracker.update(seconds, boxes)) *ids++ = id;
  });
}

}  // extern "C"
}  // namespace saccade::c_api
