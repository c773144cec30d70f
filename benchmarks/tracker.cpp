// Times the tracker on crowds of objects that wander over a 1080p picture, with noisy and missing boxes.
#include "runtime/tracking/tracker.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <random>

namespace saccade {
namespace {

constexpr int kFrames = 1000;
constexpr float kFps = 30;

/// Back and forth between 0 and `length`.
float bounce(float distance, float length) { return std::abs(std::remainder(distance, 2 * length)); }

std::vector<Detections> crowd(int objects) {
  std::mt19937 random(1);
  std::uniform_real_distribution<float> unit;
  std::normal_distribution<float> noise(0, 1.5F);
  std::vector<Detections> frames(kFrames);
  for (int object = 0; object < objects; ++object) {
    const float x = 1880 * unit(random), y = 990 * unit(random);
    const float across = 6 * unit(random) - 3, down = 4 * unit(random) - 2;
    float step = 0;
    for (Detections& frame : frames) {
      ++step;
      const float luck = unit(random);
      const float left = bounce(x + across * step, 1880) + noise(random);
      const float top = bounce(y + down * step, 990) + noise(random);
      if (luck > 0.05F)
        frame.push_back({object % 3, luck < 0.15F ? 0.3F : 0.5F + luck / 2, left, top, left + 40, top + 90});
    }
  }
  return frames;
}

void report(int objects) {
  using Clock = std::chrono::steady_clock;
  tracking::Tracker tracker;
  std::vector<double> times;
  for (const Detections& frame : crowd(objects)) {
    const Clock::time_point start = Clock::now();
    tracker.update(static_cast<double>(times.size()) / kFps, frame, 0.5F);
    times.push_back(std::chrono::duration<double, std::milli>(Clock::now() - start).count());
  }
  std::sort(times.begin(), times.end());
  fmt::print("{:>4} objects: median {:.3f} ms a frame, 90th percentile {:.3f}\n", objects, times[kFrames / 2],
             times[kFrames * 9 / 10]);
}

}  // namespace
}  // namespace saccade

int main() {
  for (const int objects : {20, 200, 500}) saccade::report(objects);
}
