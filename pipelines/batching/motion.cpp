#include "pipelines/batching/motion.h"

#include <algorithm>
#include <cstdlib>
#include <tuple>
#include <utility>

#include "hal/device/backend.h"

namespace saccade::batching {
namespace {

/// A cell is this many samples each way. Summing them quiets a sensor's noise.
constexpr int kCellSide = 4;
constexpr int kCellSamples = kCellSide * kCellSide;
/// Along the longer side. At a network's 640 pixels, a cell is about the smallest object that it finds.
constexpr int kCells = 64, kFineCells = 160;
/// A cell has changed when a colour differs by this many times the median difference, which is the noise.
constexpr int kTimesNoise = 12;
/// The bounds of that, in levels of 255. An encoder's keyframe moves some cell by up to 10, and above the
/// second bound it is not noise that fills half the picture.
constexpr int kLeastChange = 12, kMostNoise = 32;
/// The most still frames that are detected after motion, so that tracks come to rest on fresh boxes.
constexpr int kSettlingFrames = 5;

std::vector<std::int16_t> cells_of(const hal::Slot& area, int along) {
  const int longer = std::max({area.region.width, area.region.height, along * kCellSide});
  const int columns = std::max(1, area.region.width * along / longer);
  const int rows = std::max(1, area.region.height * along / longer);
  const Frame samples = hal::snapshot(area, columns * kCellSide, rows * kCellSide);
  std::vector<std::int16_t> cells(std::size_t{3} * columns * rows);
  for (std::ptrdiff_t y = 0; y < samples.height; ++y) {
    const auto* sample =
        static_cast<const std::uint8_t*>(samples.planes[0].data) + y * samples.planes[0].pitch;
    std::int16_t* cell = cells.data() + y / kCellSide * columns * 3;
    for (int column = 0; column < columns; ++column, cell += 3)
      for (int x = 0; x < kCellSide; ++x)
        for (int colour = 0; colour < 3; ++colour)
          cell[colour] = static_cast<std::int16_t>(cell[colour] + *sample++);
  }
  return cells;
}

bool differ(const std::vector<std::int16_t>& a, const std::vector<std::int16_t>& b) {
  std::vector<int> changes(a.size());
  std::transform(a.begin(), a.end(), b.begin(), changes.begin(),
                 [](int x, int y) { return std::abs(x - y); });
  const int largest = *std::max_element(changes.begin(), changes.end());
  if (largest <= kLeastChange * kCellSamples) return false;
  const auto median = changes.begin() + static_cast<std::ptrdiff_t>(changes.size() / 2);
  std::nth_element(changes.begin(), median, changes.end());
  return largest > std::min(kTimesNoise * *median, kMostNoise * kCellSamples);
}

auto edges_of(const hal::Region& region) { return std::tie(region.x, region.y, region.width, region.height); }

}  // namespace

bool MotionGate::admit(const hal::Slot& area, double pts_ms, bool fine) {
  Cells cells = cells_of(area, fine ? kFineCells : kCells);
  const bool comparable = cells.size() == reference_.size() && edges_of(area.region) == edges_of(region_);
  const bool moved = !comparable || differ(cells, reference_);
  // One changed frame, as when a clock in the corner ticks, earns no settling.
  moving_ = moved ? std::min(moving_ + 1, kSettlingFrames + 1) : std::max(moving_ - 1, 0);
  // This is the last frame that is in time, if the next comes as this one did.
  const double next_ms = 2 * pts_ms - std::exchange(previous_ms_, pts_ms);
  if (moving_ == 0 && next_ms - admitted_ms_ <= kLongestSkipMs + 1) return false;
  reference_ = std::move(cells);
  region_ = area.region;
  admitted_ms_ = pts_ms;
  return true;
}

}  // namespace saccade::batching
