#include <algorithm>
#include <cmath>
#include <random>

#include "runtime/tracking/assignment.h"
#include "runtime/tracking/tracker.h"
#include "tests/support/support.h"

namespace saccade {
namespace {

using Ids = std::vector<std::int64_t>;
using Gains = std::vector<std::vector<float>>;

constexpr float kScore = 0.5F;

Detection box_at(double x, double y = 100, float score = 0.9F, int class_id = 0) {
  const auto left = static_cast<float>(x), top = static_cast<float>(y);
  return {class_id, score, left, top, left + 40, top + 80};
}

float best_by_trying_all(const Gains& gains, std::size_t row = 0, unsigned taken = 0) {
  if (row == gains.size()) return 0;
  float best = best_by_trying_all(gains, row + 1, taken);
  for (unsigned column = 0; column < gains[row].size(); ++column)
    if (gains[row][column] > 0 && (taken >> column & 1U) == 0)
      best = std::max(best, gains[row][column] + best_by_trying_all(gains, row + 1, taken | 1U << column));
  return best;
}

TEST_CASE("the assignment equals an exhaustive search, ties included") {
  std::mt19937 random(1);
  for (int trial = 0; trial < 500; ++trial) {
    const int rows = static_cast<int>(random() % 7), columns = static_cast<int>(random() % 7);
    Gains gains(rows, std::vector<float>(columns));
    std::vector<tracking::Pairing> pairings;
    for (int row = 0; row < rows; ++row) {
      for (int column = 0; column < columns; ++column) {
        if (random() % 3 == 0) continue;
        gains[row][column] = static_cast<float>(1 + random() % (trial % 2 == 0 ? 4 : 1000));
        pairings.push_back({row, column, gains[row][column]});
      }
    }
    const std::vector<int> chosen = tracking::assign(rows, columns, pairings);
    float sum = 0;
    for (int row = 0; row < rows; ++row) {
      if (chosen[row] < 0) continue;
      REQUIRE(gains[row][chosen[row]] > 0);
      REQUIRE(std::count(chosen.begin(), chosen.end(), chosen[row]) == 1);
      sum += gains[row][chosen[row]];
    }
    REQUIRE(sum == best_by_trying_all(gains));
  }
}

TEST_CASE("objects that pass each other keep their ids, with half the frames dropped at random") {
  std::mt19937 random(2);
  tracking::Tracker tracker;
  for (int frame = 0; frame < 100; ++frame)
    if (random() % 2 == 0)
      REQUIRE(tracker.update(frame / 25.0, {box_at(5 * frame), box_at(500 - 5 * frame, 110)}, kScore).ids ==
              Ids{1, 2});
}

TEST_CASE("an object whose boxes never overlap is followed") {
  tracking::Tracker tracker;
  for (int frame = 0; frame < 10; ++frame)
    CHECK(tracker.update(frame / 5.0, {box_at(70 * frame)}, kScore).ids == Ids{1});
}

TEST_CASE("a weak box continues a track and starts none") {
  tracking::Tracker tracker;
  for (int frame = 0; frame < 100; ++frame) {
    const Detections boxes = {box_at(2 * frame, 100, frame < 5 ? 0.9F : 0.2F), box_at(600, 100, 0.2F)};
    REQUIRE(tracker.update(frame / 25.0, boxes, kScore).ids == Ids{1, 0});
  }
}

TEST_CASE("a moving track outlasts two seconds of hiding, and not four") {
  for (const int hidden : {50, 100}) {
    tracking::Tracker tracker;
    int frame = 0;
    for (; frame < 20; ++frame) tracker.update(frame / 25.0, {box_at(4 * frame)}, kScore);
    for (; frame < 20 + hidden; ++frame) tracker.update(frame / 25.0, {}, kScore);
    CHECK(tracker.update(frame / 25.0, {box_at(4 * frame)}, kScore).ids == Ids{hidden == 50 ? 1 : 2});
  }
}

TEST_CASE("a step in the clock changes neither the ids nor the time that has passed") {
  for (const double step : {3600.0, -3600.0}) {
    tracking::Tracker tracker;
    for (int frame = 0; frame < 40; ++frame) {
      const tracking::TrackedFrame tracked =
          tracker.update(frame / 25.0 + (frame >= 20 ? step : 0), {box_at(8 * frame)}, kScore);
      REQUIRE(tracked.ids == Ids{1});
      REQUIRE(tracked.time == doctest::Approx(frame / 25.0));
    }
  }
}

TEST_CASE("tracks expire even when the clock stands still") {
  tracking::Tracker tracker;
  std::size_t ended = 0;
  for (int frame = 0; frame < 100; ++frame)
    ended += tracker.update(0, {box_at(1000 * frame)}, kScore).ended.size();
  CHECK(ended > 90);
}

TEST_CASE("a car that is sometimes a truck, and sometimes both, is one car") {
  tracking::Tracker tracker;
  for (int frame = 0; frame < 30; ++frame) {
    Detections boxes = {box_at(3 * frame, 100, 0.9F, frame % 5 == 4 ? 7 : 2)};
    if (frame % 5 == 0) boxes.push_back(box_at(3 * frame + 1, 100, 0.6F, 7));
    const tracking::TrackedFrame tracked = tracker.update(frame / 25.0, boxes, kScore);
    REQUIRE(tracked.ids == Ids(boxes.size(), 1));
    REQUIRE(tracked.sightings.at(0).detection.class_id == 2);
  }
}

/// A tracker that is given ten frames a second.
struct Watch {
  explicit Watch(tracking::TrackerSettings settings = {}) : tracker(settings) {
    tracker.set_picture(1000, 1000);
  }

  /// Returns the last frame's ids.
  Ids show(double seconds, const Detections& boxes) {
    for (long i = 0; i < std::lround(10 * seconds); ++i) last = tracker.update(now += 0.1, boxes, kScore);
    return last.ids;
  }
  Ids glance(const Detections& boxes) { return show(0.1, boxes); }

  tracking::Tracker tracker;
  tracking::TrackedFrame last;
  double now = 0;
};

TEST_CASE("a parked object keeps its track for as long as it is given, and one that paused for less") {
  const auto id_after = [](double stood, double hidden, tracking::TrackerSettings settings) {
    Watch watch(settings);
    watch.show(stood, {box_at(300)});
    watch.show(hidden, {});
    return watch.glance({box_at(301)}).at(0);
  };
  CHECK(id_after(40, 590, {}) == 1);
  CHECK(id_after(40, 610, {}) == 2);
  CHECK(id_after(5, 90, {}) == 1);
  CHECK(id_after(5, 110, {}) == 2);
  CHECK(id_after(2, 4, {}) == 2);
  CHECK(id_after(2, 4, {5, 600}) == 1);
  CHECK(id_after(40, 20, {3, 15}) == 2);
  CHECK(id_after(40, 4, {3, 0}) == 2);
}

TEST_CASE("what drives past in front of a parked object takes neither its track nor its place") {
  for (const int passing_class : {0, 7}) {
    Watch watch;
    const Detection car = {0, 0.9F, 400, 400, 600, 500};
    watch.show(10, {car});
    for (int x = 0; x < 700; x += 10) {
      const auto left = static_cast<float>(x);
      const Detection van = {passing_class, 0.9F, left, 390, left + 260, 530};
      Detection rest = car;
      if (van.x1 <= car.x1)
        rest.x1 = std::max(car.x1, van.x2);
      else
        rest.x2 = std::min(car.x2, van.x1);
      const bool shows = rest.x2 - rest.x1 >= 50;
      REQUIRE(watch.glance(shows ? Detections{van, rest} : Detections{van}) == (shows ? Ids{2, 1} : Ids{2}));
      if (shows) REQUIRE(std::abs(watch.last.sightings[0].whole.x1 - car.x1) < 25);
    }
  }
}

TEST_CASE("a parked object that drives off is not waited for, even where the picture's border cuts it") {
  for (const float start : {400.0F, 0.0F}) {
    Watch watch;
    watch.show(20, {{0, 0.9F, start, 400, start + 200, 500}});
    for (float x = start; x > -170; x -= 10)
      REQUIRE(watch.glance({{0, 0.9F, std::max(x, 0.0F), 400, x + 200, 500}}) == Ids{1});
    watch.show(4, {});
    CHECK(watch.tracker.empty());
  }
}

TEST_CASE("nothing is predicted across an outage") {
  for (const double outage : {6.0, 3600.0}) {
    Watch watch;
    for (int frame = 0; frame < 50; ++frame) watch.glance({box_at(100), box_at(4 * frame, 500), box_at(800)});
    watch.now += outage;
    // The second would be about there by now.
    CHECK(watch.glance({box_at(100), box_at(440, 500), box_at(860)}) == Ids{1, 4, 5});
    CHECK(watch.last.ended == Ids{2});
    watch.show(4, {box_at(100)});
    CHECK(watch.tracker.parked().size() == 1);
  }
}

TEST_CASE("a new tracker knows the parked objects of an old one") {
  Watch old;
  old.show(20, {box_at(100), box_at(300), box_at(500)});
  old.show(5, {box_at(100), box_at(300)});
  Watch next;
  next.tracker.clear(old.tracker.parked());
  // The first was in view and is gone. The third was hidden already, and may be still.
  CHECK(next.show(10, {box_at(700), box_at(300)}) == Ids{4, 2});
  CHECK(next.glance({box_at(100), box_at(300), box_at(500)}) == Ids{5, 2, 3});
}

TEST_CASE("a vehicle that is boxed under two classes has one track, and a rider has his own") {
  Watch watch;
  const Detection car = {2, 0.8F, 100, 100, 300, 200}, truck = {7, 0.7F, 100, 100, 300, 243};
  CHECK(watch.show(1, {car, truck}) == Ids{1, 1});
  CHECK(watch.show(1, {{0, 0.9F, 620, 100, 680, 260}, {1, 0.9F, 580, 170, 720, 290}}) == Ids{2, 3});

  Watch late;
  late.show(0.5, {car, {7, 0.7F, 100, 100, 300, 280}});
  CHECK(late.show(1, {car, truck}) == Ids{1, 1});
}

TEST_CASE("a crowd keeps its ids when the camera is jolted") {
  Watch watch;
  for (int frame = 0; frame < 30; ++frame) {
    Detections crowd;
    for (const int x : {100, 160, 290, 350, 520})
      crowd.push_back(box_at(x + 3 * frame + (frame < 20 ? 0 : 60)));
    REQUIRE(watch.glance(crowd) == Ids{1, 2, 3, 4, 5});
  }
}

TEST_CASE("a held frame keeps tracks, and confirms no flicker") {
  Watch watch;
  watch.show(1, {box_at(100), box_at(700)});
  watch.glance({box_at(100), box_at(400)});
  std::size_t ended = 0;
  for (int frame = 0; frame < 100; ++frame) {
    const tracking::TrackedFrame held = watch.tracker.hold(watch.now += 0.1);
    REQUIRE(held.ids == Ids{1, 3});
    REQUIRE(held.sightings.size() == 1);
    ended += held.ended.size();
  }
  CHECK(ended == 1);
  CHECK(watch.tracker.parked().size() == 1);
  CHECK(watch.glance({box_at(100)}) == Ids{1});
}

TEST_CASE("boxes with no area are tracked like any others") {
  tracking::Tracker tracker;
  for (int frame = 0; frame < 5; ++frame)
    CHECK(tracker.update(frame / 25.0, {{0, 0.9F, 5, 5, 5, 5}, box_at(100)}, kScore).ids == Ids{1, 2});
}

}  // namespace
}  // namespace saccade
