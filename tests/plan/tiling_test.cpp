// Tiles, and the merging of what a perfect detector would find in each.
#include <random>

#include "hal/portable/tensor.h"
#include "runtime/engine/box_geometry.h"
#include "runtime/engine/masks.h"
#include "runtime/tiling/merge.h"
#include "tests/support/support.h"

namespace saccade::test::tiles {
namespace {

using engine::Extras;

constexpr engine::Size kPicture{3840, 2160}, kInput{640, 640};

/// Each tile has what it can see of each object, with a full mask, corners, and a keypoint at two corners.
/// The view of the whole finds nothing.
engine::Result detect_perfectly(const tiling::Layout& layout, const Detections& objects) {
  const std::vector<hal::Region> regions = tiling::regions_of(layout, kPicture, kInput);
  std::vector<engine::Result> results(regions.size());
  const auto full =
      std::make_shared<const engine::MaskGrid>(engine::MaskGrid{1, 1, 0, 0, 4, 4, {hal::float_to_half(1)}});
  for (std::size_t tile = 0; tile + 1 < regions.size(); ++tile)
    for (const Detection& object : objects) {
      const Detection seen = engine::clipped(object, engine::box_of(regions[tile]));
      if (intersection_of(object, engine::box_of(regions[tile])) == 0) continue;
      const int cut = (seen.x1 > object.x1 ? Extras::left : 0) | (seen.y1 > object.y1 ? Extras::top : 0) |
                      (seen.x2 < object.x2 ? Extras::right : 0) | (seen.y2 < object.y2 ? Extras::bottom : 0);
      const auto end = [&](float x, float y, int sides) { return Keypoint{x, y, (cut & sides) ? 0.F : 1.F}; };
      const hal::Region area = engine::region_of(seen, kPicture.width, kPicture.height);
      engine::Result& result = results[tile];
      result.detections.push_back(seen);
      result.detections.back().score -= 0.01F * static_cast<float>(tile * 7 % 10);
      result.extras.cut_sides.push_back(static_cast<std::uint8_t>(cut));
      result.masks.push_back({area.x, area.y, area.width, area.height, full});
      result.keypoints.push_back({end(seen.x1, seen.y1, Extras::left | Extras::top),
                                  end(seen.x2, seen.y2, Extras::right | Extras::bottom)});
      result.corners.push_back(
          {{{seen.x1, seen.y1}, {seen.x2, seen.y1}, {seen.x2, seen.y2}, {seen.x1, seen.y2}}});
    }
  return tiling::merge(regions, std::move(results));
}

TEST_CASE("tiles are equal, cover the region of interest, and overlap") {
  for (const char* tiles : {"auto", "3x2", "16X1"})
    for (const engine::Size picture : {kPicture, engine::Size{1281, 721}, engine::Size{32768, 32768}}) {
      const auto regions =
          tiling::regions_of({{0.1, 0.2, 0.9, 1}, tiling::parse_tiles(tiles).value()}, picture, kInput);
      const hal::Region &area = regions.back(), &first = regions.front(), &last = regions.end()[-2];
      CHECK(regions.size() <= 49);
      CHECK(std::pair(first.x, first.y) == std::pair(area.x, area.y));
      CHECK(std::pair(last.x + last.width, last.y + last.height) ==
            std::pair(area.x + area.width, picture.height));
      CHECK(std::pair(first.width, first.height) == std::pair(last.width, last.height));
      CHECK(first.x + first.width - regions[1].x >= first.width / 5 - 1);
    }
  CHECK(tiling::regions_of({{}, {0, 0}}, kPicture, kInput).size() == 6 * 4 + 1);
  CHECK(tiling::regions_of({{}, {0, 0}}, {768, 576}, kInput).size() == 1);
  CHECK(tiling::regions_of({{0.5, 0.5, 0.51, 0.51}, {16, 16}}, {1, 1}, kInput).size() == 1);
}

TEST_CASE("an object of any size and place comes out once and whole, with all that it carries") {
  std::mt19937 random(1);
  for (int trial = 0; trial < 60; ++trial) {
    const auto between = [&](int least, int most) {
      return least + static_cast<int>(random() % (most - least + 1));
    };
    const int width = between(8, trial % 3 == 0 ? 2400 : 300),
              height = between(8, trial % 4 == 0 ? 900 : 300);
    Detection object = engine::box_of(
        {between(0, kPicture.width - width), between(0, kPicture.height - height), width, height});
    object.score = 0.9F;
    const engine::Result found = detect_perfectly({{}, {0, 0}}, {object});
    INFO(object.x1, " ", object.y1, " ", width, "x", height);
    REQUIRE(found.detections.size() == 1);
    CHECK(iou_of(found.detections[0], object) == 1);
    CHECK(std::pair(found.keypoints.at(0)[0].x, found.keypoints[0][1].y) == std::pair(object.x1, object.y2));
    CHECK(std::pair(found.corners.at(0)[0].y, found.corners[0][2].x) == std::pair(object.y1, object.x2));
    const std::vector<std::uint8_t> pixels = engine::pixels_of(found.masks.at(0));
    CHECK(pixels == std::vector<std::uint8_t>(static_cast<std::size_t>(width) * height, 1));
  }
}

TEST_CASE("a weaker box round most of an object is that object, and one round a little of it is another") {
  const Detection person{0, 0.9F, 100, 100, 140, 240};
  CHECK(detect_perfectly({{}, {0, 0}}, {person, {0, 0.4F, 100, 100, 138, 185}}).detections.size() == 1);
  CHECK(detect_perfectly({{}, {0, 0}}, {person, {0, 0.4F, 105, 180, 130, 240}}).detections.size() == 2);
}

TEST_CASE("a crowd across the seams keeps its number") {
  Detections crowd;
  for (int x = 0; x < 3700; x += 30) crowd.push_back(engine::box_of({x, 450 + x % 70, 50, 200}));
  for (Detection& person : crowd) person.score = 0.8F;
  CHECK(detect_perfectly({{}, {0, 0}}, crowd).detections.size() == crowd.size());
}

}  // namespace
}  // namespace saccade::test::tiles
