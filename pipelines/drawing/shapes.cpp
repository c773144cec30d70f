#include "pipelines/drawing/shapes.h"

#include <algorithm>
#include <cmath>

#include "hal/portable/numerics.h"
#include "runtime/engine/masks.h"

namespace saccade::drawing {
namespace {

constexpr float kVisible = 0.5F, kMaskOpacity = 0.45F;
constexpr std::size_t kPersonPoints = 17;
constexpr int kLimbs[][2] = {{0, 1},  {0, 2},  {1, 3},  {2, 4},   {5, 6},   {5, 7},   {7, 9},   {6, 8},
                             {8, 10}, {5, 11}, {6, 12}, {11, 12}, {11, 13}, {13, 15}, {12, 14}, {14, 16}};

void mix_into(std::uint8_t* pixel, Colour colour, float opacity) {
  for (const float level : {colour.red, colour.green, colour.blue}) {
    const float old = *pixel;
    *pixel++ = static_cast<std::uint8_t>(std::lround(old + (level - old) * opacity));
  }
}

int within(float place, int pixels) {
  return static_cast<int>(hal::clamp(place, 0, static_cast<float>(pixels)));
}

}  // namespace

ShapePainter::ShapePainter(Image& image, int frame_width, int frame_height, int thickness)
    : image_(image),
      scale_x_(static_cast<float>(image.width) / static_cast<float>(frame_width)),
      scale_y_(static_cast<float>(image.height) / static_cast<float>(frame_height)),
      thickness_(static_cast<float>(thickness)) {}

void ShapePainter::tint(const InstanceMask& mask, Colour colour) {
  const std::vector<std::uint8_t> pixels = engine::pixels_of(mask);
  const auto source = [](int pixel, float scale) {
    return static_cast<int>((static_cast<float>(pixel) + 0.5F) / scale);
  };
  const auto first = [](int place, float scale, int side) {
    return within(static_cast<float>(place) * scale, side);
  };
  const int left = first(mask.x, scale_x_, image_.width),
            right = first(mask.x + mask.width, scale_x_, image_.width);
  const int bottom = first(mask.y + mask.height, scale_y_, image_.height);
  for (int y = first(mask.y, scale_y_, image_.height); y < bottom; ++y) {
    const std::int64_t row = source(y, scale_y_) - mask.y;
    for (int x = left; x < right && row >= 0 && row < mask.height; ++x) {
      const int column = source(x, scale_x_) - mask.x;
      if (column >= 0 && column < mask.width && pixels[row * mask.width + column] != 0)
        mix_into(image_.row(y) + std::ptrdiff_t{3} * x, colour, kMaskOpacity);
    }
  }
}

void ShapePainter::mark(const std::vector<Keypoint>& points, Colour colour) {
  constexpr Colour kWhite{255, 255, 255};
  for (const auto& limb : kLimbs) {
    if (points.size() != kPersonPoints) break;
    const Keypoint &from = points[limb[0]], &to = points[limb[1]];
    if (std::min(from.score, to.score) > kVisible)
      line({from.x, from.y}, {to.x, to.y}, thickness_ / 2, colour);
  }
  for (const Keypoint& point : points)
    if (point.score > kVisible) line({point.x, point.y}, {point.x, point.y}, 1.25F * thickness_, kWhite);
}

void ShapePainter::outline(const OrientedBox& corners, Colour colour) {
  for (std::size_t i = 0; i < corners.size(); ++i)
    line(corners[i], corners[(i + 1) % corners.size()], thickness_ / 2, colour);
}

void ShapePainter::line(Corner from, Corner to, float radius, Colour colour) {
  from = {from.x * scale_x_, from.y * scale_y_};
  to = {to.x * scale_x_, to.y * scale_y_};
  const float dx = to.x - from.x, dy = to.y - from.y, length_squared = dx * dx + dy * dy, reach = radius + 1;
  const int left = within(std::min(from.x, to.x) - reach, image_.width);
  const int right = within(std::max(from.x, to.x) + reach + 1, image_.width);
  const int bottom = within(std::max(from.y, to.y) + reach + 1, image_.height);
  for (int y = within(std::min(from.y, to.y) - reach, image_.height); y < bottom; ++y) {
    for (int x = left; x < right; ++x) {
      const float u = static_cast<float>(x) + 0.5F - from.x, v = static_cast<float>(y) + 0.5F - from.y;
      const float along = length_squared > 0 ? hal::clamp((u * dx + v * dy) / length_squared, 0, 1) : 0;
      const float off_x = u - along * dx, off_y = v - along * dy, squared = off_x * off_x + off_y * off_y;
      if (squared < reach * reach)
        mix_into(image_.row(y) + std::ptrdiff_t{3} * x, colour,
                 hal::clamp(radius + 0.5F - std::sqrt(squared), 0, 1));
    }
  }
}

}  // namespace saccade::drawing
