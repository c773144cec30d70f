#include "runtime/tiling/join.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "hal/portable/tensor.h"
#include "runtime/engine/masks.h"

namespace saccade::tiling {
namespace {

/// On a grid as fine as the first mask's, a cell is inside where most of its pixels are in either.
InstanceMask joined(const InstanceMask& a, const InstanceMask& b) {
  if (!a.grid || !b.grid) return a.grid ? a : b;
  InstanceMask both{std::min(a.x, b.x), std::min(a.y, b.y)};
  both.width = std::max(a.x + a.width, b.x + b.width) - both.x;
  both.height = std::max(a.y + a.height, b.y + b.height) - both.y;
  const std::size_t width = both.width, height = both.height;
  std::vector<std::uint8_t> pixels(width * height);
  for (const InstanceMask* mask : {&a, &b}) {
    const std::vector<std::uint8_t> own = engine::pixels_of(*mask);
    auto from = own.begin();
    for (int y = mask->y; y < mask->y + mask->height; ++y)
      for (int x = mask->x; x < mask->x + mask->width; ++x)
        pixels[(y - both.y) * width + (x - both.x)] |= *from++;
  }

  const int cell = std::max(1, static_cast<int>(std::min(a.grid->cell_width, a.grid->cell_height)));
  engine::MaskGrid grid;
  grid.columns = (both.width + cell - 1) / cell;
  grid.rows = (both.height + cell - 1) / cell;
  grid.left = static_cast<float>(both.x);
  grid.top = static_cast<float>(both.y);
  grid.cell_width = grid.cell_height = static_cast<float>(cell);
  const float area = grid.cell_width * grid.cell_height;
  std::vector<float> balances(static_cast<std::size_t>(grid.columns) * grid.rows);
  for (std::size_t y = 0; y < height; ++y)
    for (std::size_t x = 0; x < width; ++x)
      balances[y / cell * grid.columns + x / cell] += pixels[y * width + x] != 0 ? 1 : -1;
  for (const float balance : balances) grid.logits.push_back(hal::float_to_half(balance / area));
  both.grid = std::make_shared<const engine::MaskGrid>(std::move(grid));
  return both;
}

/// The rectangle round both, turned as the first is.
OrientedBox joined(const OrientedBox& a, const OrientedBox& b) {
  const float angle = std::atan2(a[1].y - a[0].y, a[1].x - a[0].x);
  const float cosine = std::cos(angle), sine = std::sin(angle);
  constexpr float kFar = std::numeric_limits<float>::max();
  Corner least{kFar, kFar}, most{-kFar, -kFar};
  for (const OrientedBox* box : {&a, &b})
    for (const Corner& corner : *box) {
      const Corner turned{corner.x * cosine + corner.y * sine, corner.y * cosine - corner.x * sine};
      least = {std::min(least.x, turned.x), std::min(least.y, turned.y)};
      most = {std::max(most.x, turned.x), std::max(most.y, turned.y)};
    }
  const auto back = [&](float x, float y) { return Corner{x * cosine - y * sine, x * sine + y * cosine}; };
  return {back(least.x, least.y), back(most.x, least.y), back(most.x, most.y), back(least.x, most.y)};
}

/// Each point from the piece that is surer of it.
std::vector<Keypoint> joined(std::vector<Keypoint> a, const std::vector<Keypoint>& b) {
  for (std::size_t i = 0; i < a.size(); ++i)
    if (b.at(i).score > a[i].score) a[i] = b[i];
  return a;
}

}  // namespace

void join(Instances& instances, std::size_t whole, std::size_t piece) {
  const auto join_entries = [&](auto& entries) {
    if (!entries.empty()) entries[whole] = joined(entries[whole], entries[piece]);
  };
  join_entries(instances.masks);
  join_entries(instances.keypoints);
  join_entries(instances.corners);
}

}  // namespace saccade::tiling
