#include <algorithm>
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

TEST_CASE("a track outlasts a second of hiding, and not three") {
  for (const int hidden : {25, 75}) {
    tracking::Tracker tracker;
    int frame = 0;
    for (; frame < 20; ++frame) tracker.update(frame / 25.0, {box_at(4 * frame)}, kScore);
    for (; frame < 20 + hidden; ++frame) tracker.update(frame / 25.0, {}, kScore);
    CHECK(tracker.update(frame / 25.0, {box_at(4 * frame)}, kScore).ids == Ids{hidden == 25 ? 1 : 2});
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

TEST_CASE("boxes with no area are tracked like any others") {
  tracking::Tracker tracker;
  for (int frame = 0; frame < 5; ++frame)
    CHECK(tracker.update(frame / 25.0, {{0, 0.9F, 5, 5, 5, 5}, box_at(100)}, kScore).ids == Ids{1, 2});
}

}  // namespace
}  // namespace saccade
