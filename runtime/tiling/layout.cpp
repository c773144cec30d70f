#include "runtime/tiling/layout.h"

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "base/text.h"

namespace saccade::tiling {
namespace {

constexpr int kMostAlong = 16;
/// The share of a tile that its neighbour has too. An object smaller than that is whole in one of them.
constexpr double kOverlap = 0.2;
/// `auto` lets a tile be this much larger than the network's input. On 4K mosaics that takes 24 tiles where
/// full resolution would take 32. At 1.55 it takes 15, and loses a tenth of the AP.
constexpr double kAutoReduction = 1.25;
constexpr int kMostAutoTiles = 48;

int tiles_needed(int length, double side) {
  return std::max(1, static_cast<int>(std::ceil((length / side - kOverlap) / (1 - kOverlap) - 1e-9)));
}

Tiles choose_tiles(const hal::Region& area, engine::Size input) {
  double reduction = kAutoReduction;
  for (;;) {
    const Tiles tiles{tiles_needed(area.width, reduction * input.width),
                      tiles_needed(area.height, reduction * input.height)};
    if (tiles.columns * tiles.rows <= kMostAutoTiles) return tiles;
    reduction *= 1.05;
  }
}

/// Equal tiles that cover `length`, and are spread evenly along it.
struct Axis {
  Axis(int whole, int tiles)
      : length(whole),
        count(tiles),
        side(std::min(whole, static_cast<int>(std::ceil(whole / (tiles - (tiles - 1) * kOverlap))))) {}

  int start(int index) const { return count == 1 ? 0 : index * (length - side) / (count - 1); }

  int length, count, side;
};

}  // namespace

std::optional<Roi> make_roi(const std::vector<double>& edges) {
  const auto is_fraction = [](double edge) { return edge >= 0 && edge <= 1; };
  if (edges.size() != 4 || !std::all_of(edges.begin(), edges.end(), is_fraction)) return std::nullopt;
  const Roi roi{edges[0], edges[1], edges[2], edges[3]};
  return roi.x1 < roi.x2 && roi.y1 < roi.y2 ? std::optional(roi) : std::nullopt;
}

std::optional<Tiles> parse_tiles(const std::string& text) {
  const std::string lower = lower_case(text);
  if (lower == "auto") return Tiles{0, 0};
  Tiles tiles;
  char more = 0;
  if (std::sscanf(lower.c_str(), "%3d x %3d %c", &tiles.columns, &tiles.rows, &more) != 2)
    return std::nullopt;
  const auto [fewest, most] = std::minmax(tiles.columns, tiles.rows);
  return fewest >= 1 && most <= kMostAlong ? std::optional(tiles) : std::nullopt;
}

hal::Region region_of(const Roi& roi, engine::Size picture) {
  const auto pixel = [](double fraction, int length, int least, int most) {
    return std::clamp(static_cast<int>(std::lround(fraction * length)), least, most);
  };
  const int x = pixel(roi.x1, picture.width, 0, picture.width - 1);
  const int y = pixel(roi.y1, picture.height, 0, picture.height - 1);
  return {x, y, pixel(roi.x2, picture.width, x + 1, picture.width) - x,
          pixel(roi.y2, picture.height, y + 1, picture.height) - y};
}

std::vector<hal::Region> regions_of(const Layout& layout, engine::Size picture, engine::Size input) {
  const hal::Region area = region_of(layout.roi, picture);
  const Tiles tiles = layout.tiles.columns == 0 ? choose_tiles(area, input) : layout.tiles;
  const Axis across(area.width, tiles.columns), down(area.height, tiles.rows);
  std::vector<hal::Region> regions;
  if (across.side < area.width || down.side < area.height)
    for (int row = 0; row < down.count; ++row)
      for (int column = 0; column < across.count; ++column)
        regions.push_back({area.x + across.start(column), area.y + down.start(row), across.side, down.side});
  regions.push_back(area);
  return regions;
}

int usual_regions(const Layout& layout) {
  constexpr int kGuess = 8;
  if (!layout.is_tiled()) return 1;
  return layout.tiles.columns == 0 ? kGuess : layout.tiles.columns * layout.tiles.rows + 1;
}

}  // namespace saccade::tiling
