#include "runtime/quant/statistics.h"

#include <fmt/core.h>

#include <Eigen/Core>
#include <limits>
#include <mutex>
#include <random>

#include "runtime/engine/engine.h"
#include "runtime/quant/parallel.h"

namespace saccade::quant {
namespace {

using Eigen::Index;
using Pixels = Eigen::Map<const Eigen::ArrayXXf>;  ///< A column for each pixel.

constexpr Index kSamplesPerFrame = 128;
constexpr Index kKeptNumbers = 1 << 17;  ///< Of each value, about.
constexpr Index kMaxCovarianceChannels = 2048;

template <class Array>
std::vector<float> to_vector(const Array& array) {
  return {array.data(), array.data() + array.size()};
}

/// A sample of each frame's pixels, and its second moments.
class Correlations {
 public:
  Correlations(Index channels, bool across_channels, Index frames)
      : kept_per_frame_(std::max<Index>(kKeptNumbers / channels / frames, 4)),
        sum_(Eigen::ArrayXf::Zero(channels)),
        squares_(sum_),
        steps_(sum_) {
    if (across_channels && channels <= kMaxCovarianceChannels) products_.setZero(channels, channels);
  }

  void add(const Pixels& pixels, Index width, const Eigen::ArrayXf& frame_mean) {
    if (count_ == 0) origin_ = frame_mean;
    Eigen::MatrixXf sample(pixels.rows(), std::min(kSamplesPerFrame, pixels.cols()));
    for (Index i = 0; i < sample.cols(); ++i) {
      const Index at = sample.cols() == pixels.cols() ? i : static_cast<Index>(random_() % pixels.cols());
      const Index beside = width == 1 ? at : at % width == 0 ? at + 1 : at - 1;
      sample.col(i) = pixels.col(at) - origin_;
      sum_ += sample.col(i).array();
      squares_ += sample.col(i).array().square();
      steps_ += (pixels.col(at) - pixels.col(beside)).square();
    }
    for (Index i = 0; i < kept_per_frame_; ++i) {
      const float* pixel = pixels.col(static_cast<Index>(random_() % pixels.cols())).data();
      kept_.insert(kept_.end(), pixel, pixel + pixels.rows());
    }
    if (products_.size() > 0) products_.selfadjointView<Eigen::Lower>().rankUpdate(sample);
    count_ += sample.cols();
  }

  void finish(ValueStatistics& statistics) {
    const auto count = static_cast<float>(count_);
    const Eigen::ArrayXf mean = sum_ / count;
    for (Index c = 0; c < mean.size(); ++c) {
      const float variance = squares_[c] / count - mean[c] * mean[c];
      statistics.smoothness.push_back(hal::clamp(1 - steps_[c] / count / (2 * variance), 0, 1));
      if (products_.size() > 0) products_.col(c) = products_.col(c) / count - mean.matrix() * mean[c];
    }
    statistics.covariance = to_vector(products_);
    statistics.pixels = std::move(kept_);
    statistics.samples = count_;
    products_.resize(0, 0);
  }

 private:
  Index kept_per_frame_;
  std::vector<float> kept_;
  Eigen::ArrayXf origin_;  ///< Near the mean. Moments about 0 would cancel badly.
  Eigen::ArrayXf sum_, squares_, steps_;
  Eigen::MatrixXf products_;
  Index count_ = 0;
  std::minstd_rand random_;
};

class Accumulator {
 public:
  Accumulator(const Shape& shape, float update_factor)
      : width_(shape[3]),
        update_factor_(update_factor),
        low_(Eigen::ArrayXf::Constant(shape[1], std::numeric_limits<float>::infinity())),
        high_(-low_),
        means_(Eigen::ArrayXf::Zero(shape[1])),
        squares_(means_) {}

  void add_correlations(bool across_channels, Index frames) {
    correlations_.emplace(low_.size(), across_channels, frames);
  }

  /// Returns whether the numbers are finite.
  bool add(const std::vector<float>& numbers) {
    const Pixels pixels(numbers.data(), low_.size(), static_cast<Index>(numbers.size()) / low_.size());
    Eigen::ArrayXf low = pixels.col(0), high = low, mean = Eigen::ArrayXf::Zero(low.size()), row = mean;
    if (frames_ == 0) origin_ = pixels.rowwise().mean();
    Eigen::ArrayXf squares = mean;
    for (Index first = 0; first < pixels.cols(); first += width_) {
      row.setZero();
      for (Index at = first; at < first + width_; ++at) {
        low = low.min(pixels.col(at));
        high = high.max(pixels.col(at));
        row += pixels.col(at);
        squares += (pixels.col(at) - origin_).square();
      }
      mean += row / static_cast<float>(pixels.cols());
    }
    low_ = low_.min(low);
    high_ = high_.max(high);
    means_ += mean;
    squares_ += squares / static_cast<float>(pixels.cols());
    const float share = frames_++ == 0 ? 1 : update_factor_;
    result_.moving_low += share * (low.minCoeff() - result_.moving_low);
    result_.moving_high += share * (high.maxCoeff() - result_.moving_high);
    if (correlations_) correlations_->add(pixels, width_, mean);
    return std::isfinite(mean.sum());
  }

  ValueStatistics finish() {
    means_ /= static_cast<float>(frames_);
    result_.low = to_vector(low_);
    result_.high = to_vector(high_);
    result_.mean = to_vector(means_);
    squares_ = squares_ / static_cast<float>(frames_) - (means_ - origin_).square();
    result_.variance = to_vector(Eigen::ArrayXf(squares_.max(0.F)));
    if (correlations_) correlations_->finish(result_);
    return std::move(result_);
  }

 private:
  Index width_;
  float update_factor_;
  Eigen::ArrayXf low_, high_, means_;
  Eigen::ArrayXf squares_, origin_;  ///< The squares are about the origin, which is the first frame's mean.
  int frames_ = 0;
  std::optional<Correlations> correlations_;
  ValueStatistics result_;
};

std::vector<Accumulator> make_accumulators(const Model& probe, const Layers& layers, bool correlations,
                                           Index frames) {
  const Graph& graph = probe.graph;
  std::vector<bool> read(graph.values.size()), mixed(graph.values.size());
  for (const int layer : layers) {
    const auto& conv = std::get<op::Conv>(graph.nodes[layer].op);
    const ValueId input = graph.nodes[layer].inputs[0];
    if (conv.binary) continue;
    read[input] = true;
    if (conv.groups < graph.shape(input)[1]) mixed[input] = true;
  }
  std::vector<Accumulator> accumulators;
  for (const ValueId value : graph.outputs) {
    accumulators.emplace_back(graph.shape(value), probe.hints.range_update_factor.value_or(0));
    if (correlations && read[value]) accumulators.back().add_correlations(mixed[value], frames);
  }
  return accumulators;
}

}  // namespace

Statistics gather_statistics(const Model& model, const Layers& layers, const engine::Target& target,
                             const std::vector<Frame>& frames, const GatherOptions& options) {
  Model probe = model;
  probe.head.reset();
  std::vector<ValueId>& values = probe.graph.outputs;
  values.clear();
  const std::vector<bool> covered = covered_values(model, layers);
  for (std::size_t value = 0; value < covered.size(); ++value)
    if (covered[value]) values.push_back(static_cast<ValueId>(value));

  std::vector<Accumulator> accumulators =
      make_accumulators(probe, layers, options.correlations, static_cast<Index>(frames.size()));
  engine::Engine engine(probe, target, {engine::Task::measure});
  std::mutex reading;
  const auto read = [&](std::size_t output) {
    const std::lock_guard<std::mutex> lock(reading);
    return engine.read(output, 0, engine::Order::channels_last);
  };
  std::int64_t done = 0;
  for (const Frame& frame : frames) {
    engine.run(frame);
    for_each_index(values.size(), options.threads, [&](std::size_t i) {
      if (!accumulators[i].add(read(i)))
        throw InputError(
            fmt::format("{}: the tensor {} overflows in floating point, so it cannot be quantised",
                        model.path, model.graph.values[values[i]].name));
    });
    if (options.progress) options.progress("calibrating", ++done, static_cast<std::int64_t>(frames.size()));
  }

  Statistics statistics(covered.size());
  for (std::size_t i = 0; i < values.size(); ++i) statistics[values[i]] = accumulators[i].finish();
  return statistics;
}

}  // namespace saccade::quant
