#include "runtime/quant/rounding.h"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>

#include "runtime/quant/parallel.h"

namespace saccade::quant {
namespace {

using Eigen::Index;
using Filter = Eigen::ArrayXXf;  ///< A row for each input channel, and a column for each tap.

/// Added to the covariance's diagonal, relative to its mean, so that little is staked on correlations that
/// other frames may lack.
constexpr float kDamping = 0.02F;

float nearest(float x) { return (x + hal::kRoundingMagic) - hal::kRoundingMagic; }

/// What the filters of one group know about their input.
struct GroupInput {
  Eigen::ArrayXf scale, zero_point;
  Eigen::ArrayXf mean;   ///< In steps, or empty.
  Eigen::ArrayXf drift;  ///< What rounding adds to each channel on average, in steps; or empty.
  /// The share of a tap's error that the next tap of its row, or of its column, takes on; or empty.
  Eigen::ArrayXf along, down;
  /// (i, j), for i > j: the share of channel i's error that channel j takes on; or empty.
  Eigen::MatrixXf feedback;
};

/// With a covariance of L L', errors e in the weights give the sum a variance of |L' e|^2. Its term j holds
/// only e[j] and those after it, so rounding from the last channel to the first can bring each term near 0 in
/// turn.
Eigen::MatrixXf feedback_of(const ValueStatistics& statistics, Index first, const Eigen::ArrayXf& scale) {
  const Index all = static_cast<Index>(statistics.mean.size()), width = scale.size();
  Eigen::MatrixXf covariance = Eigen::Map<const Eigen::MatrixXf>(statistics.covariance.data(), all, all)
                                   .block(first, first, width, width);
  for (Index c = 0; c < width; ++c) covariance.col(c).array() /= scale * scale[c];
  const float doubt = static_cast<float>(width) / static_cast<float>(2 * statistics.samples);
  covariance.diagonal().array() += (kDamping + doubt) * covariance.diagonal().mean();
  const Eigen::LLT<Eigen::MatrixXf> factors(covariance);
  if (factors.info() != Eigen::Success) return {};
  Eigen::MatrixXf lower = factors.matrixL();
  for (Index c = 0; c < width; ++c) lower.col(c) *= 1 / lower(c, c);
  return std::isfinite(lower.sum()) ? lower : Eigen::MatrixXf();
}

/// Rounding is not unbiased where many pixels lie within a step of each other, as in the flat parts of a
/// picture under an edge detector. What is no larger than the sample's own error is left out.
Eigen::ArrayXf drift_of(const ValueStatistics& statistics, Index first, const GroupInput& input) {
  const std::size_t all = statistics.mean.size(), pixels = statistics.pixels.size() / all;
  Eigen::ArrayXf drift(input.scale.size());
  for (Index c = 0; c < drift.size(); ++c) {
    const float lowest = -128 - input.zero_point[c];
    float sum = 0, squares = 0;
    for (std::size_t pixel = 0; pixel < pixels; ++pixel) {
      const float steps = statistics.pixels[pixel * all + first + c] / input.scale[c];
      const float error = nearest(hal::clamp(steps, lowest, lowest + 255)) - steps;
      sum += error;
      squares += error * error;
    }
    const auto count = static_cast<float>(pixels);
    const float mean = sum / count, doubt = (squares / count - mean * mean) / count;
    drift[c] = mean * mean > std::abs(doubt) ? mean - doubt / mean : 0;
  }
  return drift;
}

GroupInput describe_input(const Quantisation& quantisation, const ValueStatistics& statistics,
                          const hal::Window& window, Index first, Index width) {
  GroupInput input;
  input.scale.resize(width);
  input.zero_point.resize(width);
  for (Index c = 0; c < width; ++c) {
    input.scale[c] = quantisation.scale[(first + c) % quantisation.scale.size()];
    input.zero_point[c] = quantisation.zero_point[(first + c) % quantisation.zero_point.size()];
  }
  const auto part = [&](const std::vector<float>& all) {
    return Eigen::Map<const Eigen::ArrayXf>(all.data() + first, width);
  };
  if (!statistics.mean.empty()) input.mean = part(statistics.mean) / input.scale;
  if (!statistics.pixels.empty()) input.drift = drift_of(statistics, first, input);
  if (!statistics.smoothness.empty()) {
    const auto at_distance = [&](int distance) -> Eigen::ArrayXf {
      return part(statistics.smoothness).unaryExpr([=](float x) {
        return std::pow(x, static_cast<float>(distance));
      });
    };
    input.along = at_distance(window.dilation_x);
    input.down = at_distance(window.dilation_y);
  }
  if (!statistics.covariance.empty() && width > 1)
    input.feedback = feedback_of(statistics, first, input.scale);
  return input;
}

/// `filter` is in steps. Across taps the input is taken to be a first-order process, whose covariance has a
/// factor that reaches only the neighbouring taps.
Filter round_filter(const Filter& filter, const GroupInput& input, Index window_width, float lowest,
                    float highest) {
  const Index width = filter.rows();
  Filter codes(width, filter.cols()), errors(width, filter.cols());
  Eigen::ArrayXf wanted(width);
  for (Index tap = 0; tap < filter.cols(); ++tap) {
    wanted = filter.col(tap);
    const bool left = input.along.size() > 0 && tap % window_width > 0;
    const bool above = input.down.size() > 0 && tap >= window_width;
    if (left) wanted += input.along * errors.col(tap - 1);
    if (above) wanted += input.down * errors.col(tap - window_width);
    if (left && above) wanted -= input.along * input.down * errors.col(tap - window_width - 1);
    for (Index c = width - 1; c >= 0; --c) {
      const Index rest = width - 1 - c;
      const float carried = input.feedback.size() > 0
                                ? input.feedback.col(c).tail(rest).dot(errors.col(tap).tail(rest).matrix())
                                : 0;
      codes(c, tap) = nearest(hal::clamp(wanted[c] + carried, lowest, highest));
      errors(c, tap) = wanted[c] - codes(c, tap);
    }
  }
  return codes;
}

/// The step of which every weight is a multiple that fits a code, as in a file that was quantised; else 0.
float existing_step(const Filter& filter, float peak) {
  for (int top = 128; top > 0; --top) {
    const float step = peak / static_cast<float>(top);
    const auto fits = [&](float weight) {
      const float code = weight / step;
      return std::abs(code - nearest(code)) < 1e-3F && code < 127.5F;
    };
    if (std::all_of(filter.data(), filter.data() + filter.size(), fits)) return step;
  }
  return 0;
}

float choose_step(const Filter& filter, const QuantisationHints& hints, float highest) {
  const float peak = filter.abs().maxCoeff();
  if (peak < 1e-30F) return 1;
  const float existing = hints.weights_were_codes ? existing_step(filter, peak) : 0;
  if (existing > 0) return existing;
  return hints.power_of_two_weights ? std::exp2(std::ceil(std::log2(peak / highest))) : peak / highest;
}

void round_layer(op::Conv& conv, const Value& image, const ValueStatistics& statistics,
                 const QuantisationHints& hints) {
  const Index width = image.shape[1] / conv.groups, taps = Index{conv.window.height} * conv.window.width;
  const auto highest = static_cast<float>((1 << (hints.weight_bits - 1)) - 1);
  const int filters = conv.filters / conv.groups;
  std::vector<std::int8_t> all_codes(conv.weights->size());
  op::Conv::Int8 int8;
  GroupInput input;
  Filter filter;
  for (int k = 0; k < conv.filters; ++k) {
    if (k % filters == 0)
      input = describe_input(*image.quantisation, statistics, conv.window, k / filters * width, width);
    const Index first = k * width * taps;
    filter = Eigen::Map<const Filter>(conv.weights->data() + first, width, taps).colwise() * input.scale;
    const float step = choose_step(filter, hints, highest);
    filter /= step;
    const Filter codes = round_filter(filter, input, conv.window.width, -highest - 1, highest);
    std::transform(codes.data(), codes.data() + codes.size(), all_codes.begin() + first,
                   [](float code) { return static_cast<std::int8_t>(code); });

    double at_zero = 0;  // the sum of products where the input is 0; exact
    for (Index tap = 0; tap < taps; ++tap) {
      if (input.mean.size() > 0)
        conv.bias[k] += step * ((filter.col(tap) - codes.col(tap)) * input.mean).sum();
      if (input.drift.size() > 0) conv.bias[k] -= step * (codes.col(tap) * input.drift).sum();
      at_zero += (codes.col(tap) * input.zero_point).cast<double>().sum();
    }
    int8.multiplier.push_back(step);
    int8.bias.push_back(static_cast<float>(conv.bias[k] - step * at_zero));
  }
  int8.codes = std::make_shared<const std::vector<std::int8_t>>(std::move(all_codes));
  conv.int8 = std::move(int8);
  conv.weights.reset();
}

}  // namespace

void round_weights(Model& model, const Layers& layers, const Statistics& statistics, int threads) {
  const ValueStatistics unknown;
  // The last layers are the largest, so they start first.
  for_each_index(layers.size(), threads, [&](std::size_t i) {
    Node& node = model.graph.nodes[layers[layers.size() - 1 - i]];
    auto& conv = std::get<op::Conv>(node.op);
    const ValueId input = node.inputs[0];
    if (!conv.binary)
      round_layer(conv, model.graph.values[input], statistics.empty() ? unknown : statistics[input],
                  model.hints);
  });
}

}  // namespace saccade::quant
