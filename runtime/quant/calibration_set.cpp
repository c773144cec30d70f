#include "runtime/quant/calibration_set.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/join.h"
#include "base/log.h"
#include "hal/device/backend.h"
#include "hal/frames/layout.h"

namespace saccade::quant {
namespace {

/// The mean colour of each cell of a grid. Averaging removes a sensor's and a codec's noise, and leaves small
/// objects visible.
constexpr int kCells = 24;
using Thumbnail = std::array<std::array<float, 3>, kCells * kCells>;

/// In levels of 0 to 255: cells that differ by less look the same.
constexpr float kVisible = 4;
constexpr float kBlack = 32;

Thumbnail thumbnail_of(const Frame& rgb) {
  Thumbnail cells{};
  for (int cell = 0; cell < kCells * kCells; ++cell) {
    const int row = cell / kCells, column = cell % kCells;
    const int top = row * rgb.height / kCells, bottom = std::max((row + 1) * rgb.height / kCells, top + 1);
    const int left = column * rgb.width / kCells,
              right = std::max((column + 1) * rgb.width / kCells, left + 1);
    for (int y = top; y < bottom; ++y) {
      const auto* line =
          static_cast<const std::uint8_t*>(rgb.planes[0].data) + std::ptrdiff_t{y} * rgb.planes[0].pitch;
      for (int x = left; x < right; ++x)
        for (int c = 0; c < 3; ++c) cells[cell][c] += line[3 * x + c];
    }
    for (float& sum : cells[cell]) sum /= static_cast<float>((bottom - top) * (right - left));
  }
  return cells;
}

bool alike(const std::array<float, 3>& a, const std::array<float, 3>& b) {
  return std::max({std::abs(a[0] - b[0]), std::abs(a[1] - b[1]), std::abs(a[2] - b[2])}) < kVisible;
}

class Sampler {
 public:
  explicit Sampler(const Model& model) : model_(model) {}

  void offer(const Frame& frame) {
    // The indices whose multiples of the golden ratio have the least fractions are evenly spread, wherever
    // the source ends.
    const std::uint32_t rank = static_cast<std::uint32_t>(offered_++) * 0x9E3779B9U;
    const auto worst = std::max_element(kept_.begin(), kept_.end(),
                                        [](const Kept& a, const Kept& b) { return a.rank < b.rank; });
    if (kept_.size() == kMaxFrames && rank > worst->rank) return;

    const Shape& input = model_.graph.shape(model_.graph.inputs[0]);
    const hal::Placement size = hal::frames::place(hal::whole(frame), static_cast<int>(input[3]),
                                                   static_cast<int>(input[2]), model_.preprocessing.fit);
    Frame copy = hal::snapshot(frame, size.width, size.height);
    const Thumbnail thumbnail = thumbnail_of(copy);
    if (!is_useful(thumbnail)) return;
    if (kept_.size() == kMaxFrames) kept_.erase(worst);
    kept_.push_back({std::move(copy), rank, thumbnail});
  }

  std::int64_t offered() const { return offered_; }

  Frames finish() const {
    const std::string faults = describe_faults();
    if (kept_.size() < kMinFrames) {
      const std::string found = offered_ == 0    ? "it has no frames"
                                : faults.empty() ? fmt::format("it has too few frames, only {}", offered_)
                                                 : fmt::format("of its {} frames, {}", offered_, faults);
      throw InputError(
          fmt::format("the calibration data cannot serve: {}. Give at least {} different pictures of what "
                      "the model will see; "
                      "64 or more is best",
                      found, kMinFrames));
    }
    if (!faults.empty()) log::info("passed over some calibration frames: {}", faults);
    Frames frames;
    for (std::size_t i = 0; i < kept_.size(); ++i)
      (i % 4 == 3 ? frames.held_out : frames.calibration).push_back(kept_[i].frame);
    return frames;
  }

 private:
  struct Kept {
    Frame frame;
    std::uint32_t rank;
    Thumbnail thumbnail;
  };

  bool is_useful(const Thumbnail& cells) {
    if (std::all_of(cells.begin(), cells.end(), [&](const auto& cell) { return alike(cell, cells[0]); })) {
      ++(std::max({cells[0][0], cells[0][1], cells[0][2]}) < kBlack ? black_ : plain_);
      return false;
    }
    const bool repeated = std::any_of(kept_.begin(), kept_.end(), [&](const Kept& other) {
      return std::equal(cells.begin(), cells.end(), other.thumbnail.begin(), alike);
    });
    if (repeated) ++repeated_;
    return !repeated;
  }

  std::string describe_faults() const {
    std::vector<std::string> faults;
    for (const auto& [count, fault] : {std::pair{black_, "black"}, std::pair{plain_, "of one plain colour"},
                                       std::pair{repeated_, "identical to another, or nearly so"}})
      if (count > 0) faults.push_back(fmt::format("{} {} {}", count, count == 1 ? "is" : "are", fault));
    return join(faults, " and ");
  }

  const Model& model_;
  std::vector<Kept> kept_;
  std::int64_t offered_ = 0, black_ = 0, plain_ = 0, repeated_ = 0;
};

}  // namespace

Frames choose_frames(FrameSource& source, const Model& model, const ProgressCallback& progress) {
  Sampler sampler(model);
  while (const std::optional<Frame> frame = source.next()) {
    sampler.offer(*frame);
    if (progress) progress("reading frames", sampler.offered(), source.size());
  }
  return sampler.finish();
}

}  // namespace saccade::quant
