#include "preconditioner.h"

#include <algorithm>
#include <cstddef>

namespace {

// Chosen by trial. From 2 to 4 levels, and with gains from 2.5 to 4, losses were within 5% of each other.
constexpr int kLevels = 3;
constexpr float kGain = 3;  // Of each level over the one before.

constexpr int kTaps = 4;
constexpr float kFilter[kTaps] = {0.125F, 0.375F, 0.375F, 0.125F};

/// It shrinks the plane and enlarges it again with one filter, so that each is the other's transpose.
void add_coarser(float* plane, std::ptrdiff_t width, std::ptrdiff_t height, int levels) {
  if (levels == 0) return;
  const std::ptrdiff_t columns = (width + 1) / 2, rows = (height + 1) / 2;
  std::vector<float> coarse(columns * rows);
  std::vector<float> line(2 * columns + 2);  // A row of the plane, with zeros on either side.
  const auto for_rows_under = [&](std::ptrdiff_t row, auto visit) {
    for (int tap = 0; tap < kTaps; ++tap)
      if (const std::ptrdiff_t y = 2 * row - 1 + tap; y >= 0 && y < height)
        visit(plane + y * width, kFilter[tap]);
  };

  for (std::ptrdiff_t row = 0; row < rows; ++row) {
    std::fill(line.begin(), line.end(), 0.F);
    for_rows_under(row, [&](const float* fine, float weight) {
      for (std::ptrdiff_t x = 0; x < width; ++x) line[x + 1] += weight * fine[x];
    });
    for (int tap = 0; tap < kTaps; ++tap)
      for (std::ptrdiff_t x = 0; x < columns; ++x)
        coarse[row * columns + x] += kFilter[tap] * line[2 * x + tap];
  }
  add_coarser(coarse.data(), columns, rows, levels - 1);
  for (std::ptrdiff_t row = 0; row < rows; ++row) {
    std::fill(line.begin(), line.end(), 0.F);
    for (int tap = 0; tap < kTaps; ++tap)
      for (std::ptrdiff_t x = 0; x < columns; ++x)
        line[2 * x + tap] += kFilter[tap] * coarse[row * columns + x];
    for_rows_under(row, [&](float* fine, float weight) {
      const float factor = 4 * kGain * weight;  // A coarse pixel is spread over four.
      for (std::ptrdiff_t x = 0; x < width; ++x) fine[x] += factor * line[x + 1];
    });
  }
}

}  // namespace

void favour_low_frequencies(std::vector<float>& planes, int width, int height) {
  const std::size_t area = static_cast<std::size_t>(width) * height;
  for (std::size_t start = 0; start < planes.size(); start += area)
    add_coarser(&planes[start], width, height, kLevels);
}
