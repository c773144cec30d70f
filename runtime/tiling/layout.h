// The regions of a picture that go through a detector: a region of interest, and tiles of that.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "hal/device/region.h"
#include "runtime/engine/input_size.h"

namespace saccade::tiling {

/// In fractions of the upright picture.
struct Roi {
  double x1 = 0, y1 = 0, x2 = 1, y2 = 1;
};

/// Zeros stand for `auto`.
struct Tiles {
  int columns = 1, rows = 1;
};

struct Layout {
  Roi roi;
  Tiles tiles;

  bool is_tiled() const { return tiles.columns * tiles.rows != 1; }
};

/// What each must be, for messages.
constexpr const char* kRoiRule =
    "four fractions of the picture from 0 to 1: left, top, right and bottom, such as 0.25,0,1,0.6";
constexpr const char* kTilesRule = "auto, or COLUMNSxROWS up to 16x16, such as 3x2";

std::optional<Roi> make_roi(const std::vector<double>& edges);
std::optional<Tiles> parse_tiles(const std::string& text);

/// The region of interest in pixels, of which it has one at least.
hal::Region region_of(const Roi& roi, engine::Size picture);

/// The tiles, row after row, and last the whole region of interest. Only that, where one tile would cover it.
/// `input` is the network's.
std::vector<hal::Region> regions_of(const Layout& layout, engine::Size picture, engine::Size input);

/// How many regions a frame will have, or for `auto` a guess, for choosing a batch.
int usual_regions(const Layout& layout);

}  // namespace saccade::tiling
