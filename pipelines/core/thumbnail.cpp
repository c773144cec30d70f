#include "pipelines/core/thumbnail.h"

#include <algorithm>
#include <array>

#include "hal/device/backend.h"
#include "runtime/engine/box_geometry.h"
#include "runtime/image/image.h"

namespace saccade {
namespace {

/// A blurred box is drawn from the mean colours of this many cells along its longer side. Unlike a filter,
/// that leaves nothing to be sharpened back, at any size of box.
constexpr int kBlurCells = 6;

Image mean_colours(const Image& picture, const hal::Region& box) {
  const int longer = std::max({box.width, box.height, 2 * kBlurCells});
  Image means(std::max(1, box.width * kBlurCells / longer), std::max(1, box.height * kBlurCells / longer));
  auto mean = means.pixels.begin();
  for (int row = 0; row < means.height; ++row)
    for (int column = 0; column < means.width; ++column) {
      const int left = column * box.width / means.width, right = (column + 1) * box.width / means.width;
      const int top = row * box.height / means.height, bottom = (row + 1) * box.height / means.height;
      std::array<int, 3> sums{};
      for (int y = top; y < bottom; ++y) {
        const std::uint8_t* pixel = picture.row(box.y + y) + std::ptrdiff_t{3} * (box.x + left);
        for (int x = left; x < right; ++x)
          for (int& sum : sums) sum += *pixel++;
      }
      for (const int sum : sums) *mean++ = static_cast<std::uint8_t>(sum / ((right - left) * (bottom - top)));
    }
  return means;
}

void blur(Image& picture, const hal::Region& box) {
  const Image smooth = to_image(hal::snapshot(to_frame(mean_colours(picture, box)), box.width, box.height));
  for (int y = 0; y < box.height; ++y)
    std::copy_n(smooth.row(y), 3 * box.width, picture.row(box.y + y) + std::ptrdiff_t{3} * box.x);
}

}  // namespace

Frame thumbnail(const FrameResult& frame, int side) {
  const hal::Region all = hal::whole(frame.frame);
  const int longer = std::max({all.width, all.height, side});
  const auto fit = [&](int length) { return std::max(2, length * side / longer / 2 * 2); };
  Frame copy = hal::snapshot(frame.frame, fit(all.width), fit(all.height));
  if (frame.blurred.empty()) return copy;

  Image picture = to_image(copy);
  const float across = static_cast<float>(picture.width) / static_cast<float>(all.width);
  const float down = static_cast<float>(picture.height) / static_cast<float>(all.height);
  for (const Detection& box : frame.blurred)
    blur(picture, engine::region_of(scaled(box, across, down), picture.width, picture.height));
  return to_frame(std::move(picture));
}

}  // namespace saccade
