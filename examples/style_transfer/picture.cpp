#include "picture.h"

#include <saccade/image.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

namespace {

constexpr float kMean[] = {103.939F, 116.779F, 123.68F};

/// Scales each row of `width` values to `scaled` of them, and turns the rows into columns. The triangle
/// filter widens when it shrinks, so that no pixel is passed over.
std::vector<float> scale_and_turn(const std::vector<float>& plane, int width, int scaled) {
  const std::size_t rows = plane.size() / width;
  const double ratio = static_cast<double>(width) / scaled, reach = std::max(ratio, 1.0);
  std::vector<float> turned(rows * scaled);
  for (int column = 0; column < scaled; ++column) {
    const double centre = (column + 0.5) * ratio - 0.5;
    const int first = std::max(0, static_cast<int>(std::ceil(centre - reach)));
    const int last = std::min(width - 1, static_cast<int>(std::floor(centre + reach)));
    for (std::size_t row = 0; row < rows; ++row) {
      double sum = 0, weights = 0;
      for (int x = first; x <= last; ++x) {
        const double weight = 1 - std::abs(x - centre) / reach;
        sum += weight * plane[row * width + x];
        weights += weight;
      }
      turned[column * rows + row] = static_cast<float>(sum / weights);
    }
  }
  return turned;
}

}  // namespace

saccade::FloatTensor read_picture(const std::string& path, int size) {
  const saccade::Frame frame = saccade::read_image(path);
  const double scale = static_cast<double>(size) / std::max(frame.width, frame.height);
  const int width = std::max(1, static_cast<int>(std::lround(frame.width * scale)));
  const int height = std::max(1, static_cast<int>(std::lround(frame.height * scale)));
  saccade::FloatTensor picture{path, {1, 3, height, width}, {}};
  for (int channel = 0; channel < 3; ++channel) {
    std::vector<float> plane;
    for (std::int64_t y = 0; y < frame.height; ++y) {
      const auto* row = static_cast<const std::uint8_t*>(frame.planes[0].data) + y * frame.planes[0].pitch;
      for (int x = 0; x < frame.width; ++x)
        plane.push_back(static_cast<float>(row[3 * x + 2 - channel]) - kMean[channel]);
    }
    plane = scale_and_turn(scale_and_turn(plane, frame.width, width), frame.height, height);
    picture.values.insert(picture.values.end(), plane.begin(), plane.end());
  }
  return picture;
}

void write_picture(const std::string& path, const saccade::FloatTensor& picture) {
  const std::size_t pixels = picture.values.size() / 3;
  std::vector<std::uint8_t> rgb(picture.values.size());
  for (std::size_t i = 0; i < rgb.size(); ++i) {
    const std::size_t channel = 2 - i % 3;
    const float value = picture.values[channel * pixels + i / 3] + kMean[channel];
    rgb[i] = static_cast<std::uint8_t>(std::lround(std::clamp(value, 0.F, 255.F)));
  }
  saccade::Frame frame;
  frame.height = static_cast<int>(picture.dims[2]);
  frame.width = static_cast<int>(picture.dims[3]);
  frame.planes[0] = {rgb.data(), 3 * frame.width};
  saccade::write_image(path, frame);
}
