#include "runtime/synthetic/benchmark.h"

#include <algorithm>
#include <chrono>

#include "runtime/image/image.h"
#include "runtime/synthetic/random_weights.h"

namespace saccade::synthetic {
namespace {

constexpr int kWidth = 1920, kHeight = 1080;
constexpr std::size_t kMinRuns = 5;

/// BT.709, limited range, as a 1080p camera's decoder gives it.
Frame to_nv12(const std::vector<std::uint8_t>& rgb) {
  constexpr std::size_t kPixels = std::size_t{kWidth} * kHeight;
  const auto bytes = std::make_shared<std::vector<std::uint8_t>>(kPixels * 3 / 2);
  std::uint8_t *luma = bytes->data(), *chroma = luma + kPixels;
  Frame frame;
  frame.width = kWidth;
  frame.height = kHeight;
  frame.format = PixelFormat::nv12;
  frame.matrix = ColourMatrix::bt709;
  frame.planes[0] = {luma, kWidth};
  frame.planes[1] = {chroma, kWidth};
  frame.owner = bytes;
  const std::uint8_t* pixel = rgb.data();
  for (int y = 0; y < kHeight; ++y) {
    for (int x = 0; x < kWidth; ++x, pixel += 3) {
      const int r = pixel[0], g = pixel[1], b = pixel[2];
      *luma++ = static_cast<std::uint8_t>((47 * r + 157 * g + 16 * b + 16 * 256 + 128) >> 8);
      if (x % 2 != 0 || y % 2 != 0) continue;
      *chroma++ = static_cast<std::uint8_t>((-26 * r - 86 * g + 112 * b + 128 * 256 + 128) >> 8);
      *chroma++ = static_cast<std::uint8_t>((112 * r - 102 * g - 10 * b + 128 * 256 + 128) >> 8);
    }
  }
  return frame;
}

double milliseconds(const std::function<void()>& run) {
  const auto start = std::chrono::steady_clock::now();
  run();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

std::vector<Frame> benchmark_frames(hal::Backend& backend, int count) {
  std::vector<Frame> frames;
  for (int slot = 0; slot < count; ++slot)
    frames.push_back(backend.upload(to_nv12(noise_image(kWidth, kHeight, slot + 1))));
  return frames;
}

std::vector<Frame> picture_frames(hal::Backend& backend, const std::string& folder, int batch) {
  constexpr std::size_t kMostPictures = 256;
  const std::vector<std::string> paths = list_images(folder);
  if (paths.empty()) throw InputError(folder + ": this folder has no pictures");
  const std::size_t wanted = std::min(paths.size(), kMostPictures);
  std::vector<Frame> frames;
  while (frames.size() < wanted || frames.size() % batch != 0) {
    const Frame picture = hal::snapshot(read_image(paths[frames.size() % wanted]), kWidth, kHeight);
    frames.push_back(backend.upload(to_nv12(to_image(picture).pixels)));
  }
  return frames;
}

Timing time_runs(const std::function<void()>& run, double seconds) {
  Timing timing;
  timing.first_ms = milliseconds(run);
  for (double spent = 0; spent < 250 * seconds;) spent += milliseconds(run);
  std::vector<double> times;
  for (double spent = 0; spent < 1000 * seconds || times.size() < kMinRuns;)
    spent += times.emplace_back(milliseconds(run));
  std::sort(times.begin(), times.end());
  timing.runs = static_cast<std::int64_t>(times.size());
  timing.median_ms = (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2;
  timing.p99_ms = times[(times.size() * 99 + 99) / 100 - 1];
  return timing;
}

}  // namespace saccade::synthetic
