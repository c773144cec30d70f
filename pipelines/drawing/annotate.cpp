#include "pipelines/drawing/annotate.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <iterator>

#include "hal/device/backend.h"
#include "pipelines/drawing/shapes.h"

namespace saccade::drawing {
namespace {

/// All are light enough for black lettering.
constexpr Colour kPalette[] = {{60, 230, 110},  {255, 200, 40},  {70, 200, 255},  {255, 120, 110},
                               {220, 150, 255}, {255, 160, 60},  {110, 240, 220}, {200, 240, 80},
                               {255, 140, 200}, {160, 175, 255}, {235, 215, 170}};
constexpr Colour kInk = {0, 0, 0};

struct Rectangle {
  int left, top, right, bottom;
};

void fill(Image& image, Rectangle area, Colour colour) {
  for (int y = std::max(0, area.top); y < std::min(image.height, area.bottom); ++y)
    for (int x = std::max(0, area.left); x < std::min(image.width, area.right); ++x)
      std::memcpy(image.row(y) + 3 * x, &colour, 3);
}

void outline(Image& image, Rectangle box, int thickness, Colour colour) {
  fill(image, {box.left, box.top, box.right, box.top + thickness}, colour);
  fill(image, {box.left, box.bottom - thickness, box.right, box.bottom}, colour);
  fill(image, {box.left, box.top, box.left + thickness, box.bottom}, colour);
  fill(image, {box.right - thickness, box.top, box.right, box.bottom}, colour);
}

bool overlap(const Rectangle& a, const Rectangle& b) {
  return a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
}

/// Above the box; or, where there is no room or another caption is there, a line or two down inside it.
Rectangle place_caption(const Image& image, Rectangle box, int width, int height,
                        const std::vector<Rectangle>& taken) {
  const int left = std::max(0, std::min(box.left, image.width - width));
  const auto at = [&](int top) { return Rectangle{left, top, left + width, top + height}; };
  const int first = box.top >= height ? box.top - height : box.top;
  for (int top = first; top <= box.top + 2 * height && top + height <= box.bottom; top += height)
    if (std::none_of(taken.begin(), taken.end(),
                     [&](const Rectangle& other) { return overlap(at(top), other); }))
      return at(top);
  return at(first);
}

/// A label that the font cannot spell gets its class number too.
std::string caption_of(const Detection& found, const std::string& label) {
  return fmt::format("{}{} {:.2f}", label, can_spell(label) ? "" : fmt::format(" #{}", found.class_id),
                     found.score);
}

Image picture_of(const Frame& frame, int width, int height) {
  const bool ready = frame.memory == Memory::host && frame.format == PixelFormat::rgb &&
                     frame.rotation == 0 && frame.width == width && frame.height == height;
  return to_image(ready ? frame : hal::snapshot(frame, width, height));
}

}  // namespace

Image annotate(const FrameResult& result, int width, int height) {
  Image image = picture_of(result.frame, width, height);
  const int lettering = std::max(17, (width + height) / 80);
  const auto place = [&](const Detection& found) {
    const auto x = [&](float value) {
      return static_cast<int>(std::lround(1.0 * value * width / result.width));
    };
    const auto y = [&](float value) {
      return static_cast<int>(std::lround(1.0 * value * height / result.height));
    };
    return Rectangle{x(found.x1), y(found.y1), x(found.x2), y(found.y2)};
  };
  const auto colour = [](const Detection& found) { return kPalette[found.class_id % std::size(kPalette)]; };
  const int thickness = lettering / 8;
  ShapePainter painter(image, result.width, result.height, thickness);
  for (std::size_t i = 0; i < result.masks.size(); ++i)
    painter.tint(result.masks[i], colour(result.detections[i]));
  for (std::size_t i = 0; i < result.keypoints.size(); ++i)
    painter.mark(result.keypoints[i], colour(result.detections[i]));
  for (std::size_t i = 0; i < result.corners.size(); ++i)
    painter.outline(result.corners[i], colour(result.detections[i]));
  std::vector<std::string> texts;
  std::vector<Rectangle> captions;
  for (const Detection& found : result.detections) {
    if (result.corners.empty()) outline(image, place(found), thickness, colour(found));
    texts.push_back(caption_of(found, result.label(found)));
    captions.push_back(
        place_caption(image, place(found), text_width(texts.back(), lettering), lettering, captions));
  }
  // No line crosses a caption, and the best detection's is on top.
  for (std::size_t i = captions.size(); i-- > 0;) {
    fill(image, captions[i], colour(result.detections[i]));
    draw_text(image, texts[i], captions[i].left, captions[i].top, lettering, kInk);
  }
  return image;
}

}  // namespace saccade::drawing
