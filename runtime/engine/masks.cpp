#include "runtime/engine/masks.h"

#include <algorithm>

#include "hal/portable/tensor.h"

namespace saccade::engine {
namespace {

/// The two cells on either side of a pixel's centre, and the second's weight.
struct Neighbours {
  int first, second;
  float weight;

  float blend(float of_first, float of_second) const { return of_first + (of_second - of_first) * weight; }
};

std::vector<Neighbours> neighbours_along(int first_pixel, int pixels, float origin, float cell, int cells) {
  std::vector<Neighbours> all;
  all.reserve(pixels);
  for (int pixel = first_pixel; pixel < first_pixel + pixels; ++pixel) {
    const float place = std::clamp((static_cast<float>(pixel) + 0.5F - origin) / cell - 0.5F, 0.F,
                                   static_cast<float>(cells - 1));
    const int first = static_cast<int>(place);
    all.push_back({first, std::min(first + 1, cells - 1), place - static_cast<float>(first)});
  }
  return all;
}

}  // namespace

std::vector<std::uint8_t> pixels_of(const InstanceMask& mask) {
  const std::size_t width = mask.width;
  std::vector<std::uint8_t> pixels(width * mask.height);
  if (!mask.grid || mask.grid->logits.empty()) return pixels;
  const MaskGrid& grid = *mask.grid;

  const auto across = neighbours_along(mask.x, mask.width, grid.left, grid.cell_width, grid.columns);
  std::vector<float> logits(grid.logits.size()), widened;
  std::transform(grid.logits.begin(), grid.logits.end(), logits.begin(), hal::half_to_float);
  widened.reserve(width * grid.rows);
  for (auto row = logits.begin(); row != logits.end(); row += grid.columns)
    for (const Neighbours& cells : across)
      widened.push_back(cells.blend(row[cells.first], row[cells.second]));

  std::uint8_t* row = pixels.data();
  for (const Neighbours cells :
       neighbours_along(mask.y, mask.height, grid.top, grid.cell_height, grid.rows)) {
    const float *above = widened.data() + cells.first * width, *below = widened.data() + cells.second * width;
    for (std::size_t x = 0; x < width; ++x) row[x] = cells.blend(above[x], below[x]) > 0 ? 1 : 0;
    row += width;
  }
  return pixels;
}

}  // namespace saccade::engine
