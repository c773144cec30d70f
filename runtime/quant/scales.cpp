#include "runtime/quant/scales.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "runtime/quant/sensitivity.h"

namespace saccade::quant {
namespace {

/// Every range grows by this much, since other frames go a little further than calibration saw.
constexpr float kHeadroom = 1.05F;
/// A coarse map's further room may add so many times the noise that a typical one gives the outputs.
constexpr double kNoiseBudget = 2;
/// But no more than so many times its own, since sensitivities are rough.
constexpr double kMostNoiseGrowth = 8;
/// A model of one class has no others for the frames to lack, so it needs less room.
constexpr double kPartForOneClass = 0.25;
/// No channel's range grows beyond so many times its tensor's.
constexpr float kWidest = 1.5F;
constexpr float kSteps = 255;
constexpr float kUnbounded = std::numeric_limits<float>::infinity();
constexpr float kSmallestScale = 1e-20F;

/// How much a value needs room, from 0 to 1. The channels of coarse maps answer to particular objects, which
/// the frames may have lacked, and saturating them lowers those objects' scores. Fine maps show their whole
/// range in a few frames. So do a transformer's tokens, which are normalised.
double need_of(const Graph& graph, ValueId value) {
  constexpr double kCoarse = 20, kStrideOfTokens = 6;
  const Shape& shape = graph.shape(value);
  const bool is_tokens = shape[2] == 1 && shape[3] > 1;
  const double stride =
      is_tokens ? kStrideOfTokens
                : static_cast<double>(graph.shape(graph.inputs[0])[2]) / static_cast<double>(shape[2]);
  return std::pow(std::min(stride / kCoarse, 1.0), 2);
}

/// Whether each value holds new numbers, and not only those of others.
std::vector<bool> computed_values(const Graph& graph) {
  std::vector<bool> computed(graph.values.size(), true);
  for (const Node& node : graph.nodes) computed[node.outputs[0]] = channel_links(graph, node).empty();
  return computed;
}

struct Range {
  float low = 0, high = 0;  ///< It always holds 0, which padding reads as.

  void include(float from, float to) { *this = {std::min(low, from), std::max(high, to)}; }
  float step() const { return (high - low) / kSteps; }
};

/// All the channels, of any values, that share an encoding.
struct Channel {
  Range seen;
  Range tensor;  ///< That of the whole value in which it was computed.
  double sensitivity = 0;
  double spare_noise = 0;  ///< What a wider range may add at the outputs.
  bool only_sign_is_read = true;
  int pixel = -1;  ///< Its index, where it is one of the network input's.
};

struct Encoding {
  float scale;
  std::int8_t zero_point;
};

/// `below` is how far below 0 the lowest code lies.
Encoding encoding(float scale, float below) {
  scale = std::max(scale, kSmallestScale);
  return {scale, static_cast<std::int8_t>(std::lround(hal::clamp(below / scale, 0, kSteps)) - 128)};
}

class Channels {
 public:
  Channels(const Graph& graph, const Statistics& statistics) {
    for (const ValueStatistics& value : statistics) {
      first_.push_back(parent_.size());
      parent_.resize(parent_.size() + value.low.size());
    }
    std::iota(parent_.begin(), parent_.end(), 0);
    channels_.resize(parent_.size());
    for (const Node& node : graph.nodes) {
      const ValueId output = node.outputs[0];
      if (statistics[output].low.empty()) continue;
      for (const ChannelLink& link : channel_links(graph, node))
        if (!statistics[link.input].low.empty()) parent_[root(output, link.to)] = root(link.input, link.from);
    }
  }

  Channel& at(ValueId value, std::size_t channel) { return channels_[root(value, channel)]; }

 private:
  std::size_t root(ValueId value, std::size_t channel) {
    std::size_t index = first_[value] + channel;
    while (parent_[index] != index) index = parent_[index] = parent_[parent_[index]];
    return index;
  }

  std::vector<std::size_t> first_, parent_;
  std::vector<Channel> channels_;
};

void merge_ranges(const Model& model, const Statistics& statistics, Channels& channels) {
  const float expansion = model.hints.range_expansion_factor.value_or(1);
  const std::vector<bool> computed = computed_values(model.graph);
  for (ValueId id = 0; id < static_cast<ValueId>(statistics.size()); ++id) {
    const ValueStatistics& value = statistics[id];
    Range limit{-kUnbounded, kUnbounded}, tensor;
    if (model.hints.range_update_factor) limit = {value.moving_low, value.moving_high};
    for (std::size_t c = 0; c < value.low.size(); ++c) {
      Channel& channel = channels.at(id, c);
      channel.seen.include(expansion * std::max(value.low[c], limit.low),
                           expansion * std::min(value.high[c], limit.high));
      tensor.include(channel.seen.low, channel.seen.high);
      if (id == model.graph.inputs[0]) channel.pixel = static_cast<int>(c);
    }
    for (std::size_t c = 0; c < value.low.size() && computed[id]; ++c)
      channels.at(id, c).tensor.include(tensor.low, tensor.high);
  }
}

/// Each channel takes an equal part of its value's, so one that calibration hardly excited gains much room.
void share_out_noise(const Model& model, const Statistics& statistics, Channels& channels) {
  struct Source {
    ValueId value;
    double need, noise;
  };
  const Sensitivities sensitivities = estimate_sensitivities(model, statistics);
  const std::vector<bool> computed = computed_values(model.graph);
  std::vector<Source> sources;
  double needs = 0, noises = 0;
  for (ValueId id = 0; id < static_cast<ValueId>(statistics.size()); ++id) {
    if (statistics[id].low.empty() || !computed[id] || id == model.graph.inputs[0]) continue;
    Source source{id, need_of(model.graph, id), 0};
    for (std::size_t c = 0; c < statistics[id].low.size(); ++c) {
      channels.at(id, c).sensitivity += sensitivities[id][c];
      source.noise += sensitivities[id][c] * std::pow(channels.at(id, c).seen.step(), 2);
    }
    needs += source.need;
    noises += source.need * source.noise;
    sources.push_back(source);
  }
  const double part = model.head && model.head->classes == 1 ? kPartForOneClass : 1;
  for (const Source& source : sources) {
    const double spare =
        part * source.need * std::min(kNoiseBudget * noises / needs, kMostNoiseGrowth * source.noise);
    const std::size_t count = statistics[source.value].low.size();
    for (std::size_t c = 0; c < count; ++c)
      channels.at(source.value, c).spare_noise += spare / static_cast<double>(count);
  }
}

/// Only a 1-bit convolution reads no more than the sign.
void find_readers(const Graph& graph, const Statistics& statistics, Channels& channels) {
  const auto read = [&](ValueId value) {
    for (std::size_t c = 0; c < statistics[value].low.size(); ++c)
      channels.at(value, c).only_sign_is_read = false;
  };
  for (const ValueId output : graph.outputs) read(output);
  for (const Node& node : graph.nodes) {
    if (!statistics[node.outputs[0]].low.empty() && !channel_links(graph, node).empty()) continue;
    const auto* conv = std::get_if<op::Conv>(&node.op);
    std::for_each(node.inputs.begin() + (conv != nullptr && conv->binary ? 1 : 0), node.inputs.end(), read);
  }
}

Encoding choose(const Channel& channel) {
  const Range &seen = channel.seen, &tensor = channel.tensor;
  // A fine step saturates most numbers, and rounds next to none of them to 0.
  if (channel.only_sign_is_read) return {std::max(seen.step() / 1024, kSmallestScale), 0};

  const double room = channel.spare_noise > 0 ? std::sqrt(channel.spare_noise / channel.sensitivity) : 0;
  const double widest = kWidest * std::max(tensor.step(), seen.step());
  const auto scale = static_cast<float>(std::min(std::hypot(seen.step() * kHeadroom, room), widest));
  // The spare codes go to the side on which the tensor's other channels go further.
  const float down = seen.low * 0.75F - tensor.low, up = tensor.high - seen.high * 0.75F;
  const float spare = (scale - seen.step()) * kSteps;
  return encoding(scale, spare * hal::clamp(down / (down + up), 0, 1) - seen.low);
}

bool constrains_activations(const QuantisationHints& hints) {
  return hints.activation_bits != 8 || hints.power_of_two_activations || hints.offset_activations == false ||
         hints.range_expansion_factor;
}

Encoding choose_as_hinted(const Channel& channel, const QuantisationHints& hints) {
  const Range& range = channel.seen.step() > 0 ? channel.seen : channel.tensor;
  const bool symmetric = hints.offset_activations == false && range.low < 0;
  const float span = symmetric ? std::max(range.high, -range.low) : range.high - range.low;
  float scale = span / static_cast<float>((1 << (hints.activation_bits - (symmetric ? 1 : 0))) - 1);
  if (hints.power_of_two_activations) scale = std::exp2(std::ceil(std::log2(scale)));
  return encoding(scale, symmetric ? 128 * std::max(scale, kSmallestScale) : -range.low);
}

}  // namespace

Quantisation pixel_quantisation(const Model& model) {
  const Preprocessing& input = model.preprocessing;
  Quantisation quantisation;
  for (std::int64_t c = 0; c < std::min<std::int64_t>(model.graph.shape(model.graph.inputs[0])[1], 3); ++c) {
    const float black = -input.mean[c] * input.scale[c], white = (kSteps - input.mean[c]) * input.scale[c];
    Range range;
    range.include(std::min(black, white), std::max(black, white));
    const Encoding chosen = encoding(range.step(), -range.low);
    quantisation.scale.push_back(chosen.scale);
    quantisation.zero_point.push_back(chosen.zero_point);
  }
  return quantisation;
}

void choose_scales(Model& model, const Statistics& statistics) {
  Channels channels(model.graph, statistics);
  merge_ranges(model, statistics, channels);
  share_out_noise(model, statistics, channels);
  find_readers(model.graph, statistics, channels);
  const Quantisation pixels = pixel_quantisation(model);
  const bool hinted = constrains_activations(model.hints);
  for (ValueId value = 0; value < static_cast<ValueId>(statistics.size()); ++value) {
    if (statistics[value].low.empty()) continue;
    Quantisation& quantisation = model.graph.values[value].quantisation.emplace();
    for (std::size_t c = 0; c < statistics[value].low.size(); ++c) {
      const Channel& channel = channels.at(value, c);
      Encoding chosen = hinted ? choose_as_hinted(channel, model.hints) : choose(channel);
      if (channel.pixel >= 0) chosen = {pixels.scale[channel.pixel], pixels.zero_point[channel.pixel]};
      quantisation.scale.push_back(chosen.scale);
      quantisation.zero_point.push_back(chosen.zero_point);
    }
  }
}

}  // namespace saccade::quant
