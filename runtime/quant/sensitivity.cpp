#include "runtime/quant/sensitivity.h"

#include <Eigen/Core>
#include <algorithm>

namespace saccade::quant {
namespace {

using Eigen::ArrayXd;
using Eigen::Index;

/// A channel that never moved is taken to have this much of its tensor's mean variance.
constexpr double kLeastVariance = 1e-8;
/// A filter that slept through calibration may wake in other frames, so its activation is taken to pass at
/// least this much of its sum's variance.
constexpr double kLeastPassed = 0.1;
/// Against 1 for the scores, however many classes there are. Boxes are judged at IoUs of up to 0.95.
constexpr double kShareOfBoxes = 4;

class Tracer {
 public:
  Tracer(const Graph& graph, const Statistics& statistics) : graph_(graph), statistics_(statistics) {
    for (std::size_t value = 0; value < statistics.size(); ++value) {
      const Shape& shape = graph.values[value].shape;
      const std::vector<float>& known = statistics[value].variance;
      ArrayXd variance = ArrayXd::Ones(shape.size() == 4 ? shape[1] : 1);
      std::copy(known.begin(), known.end(), variance.data());
      if (variance.size() > 0) variance = variance.max(kLeastVariance * variance.mean() + 1e-30);
      sensitivities_.emplace_back(ArrayXd::Zero(variance.size()));
      variances_.push_back(std::move(variance));
    }
  }

  void add_share(ValueId value, double share) {
    sensitivities_[value] += share / static_cast<double>(variances_[value].size()) / variances_[value];
  }

  /// A map may hold several of a head's tensors.
  void add_share(const HeadTensor& tensor, int anchors, double share = 1) {
    if (tensor.layout != HeadTensor::Layout::map) return add_share(tensor.value, share);
    for (int anchor = 0; anchor < anchors; ++anchor) {
      const int first = tensor.offset + anchor * tensor.anchor_step;
      sensitivities_[tensor.value].segment(first, tensor.count) +=
          share / (anchors * tensor.count) / variances_[tensor.value].segment(first, tensor.count);
    }
  }

  /// After all the nodes that read its outputs.
  void trace(const Node& node) {
    const ValueId output = node.outputs[0];
    const auto* conv = std::get_if<op::Conv>(&node.op);
    if (conv != nullptr && conv->weights) return trace_conv(node, *conv);
    const std::vector<ChannelLink> links = channel_links(graph_, node);
    const auto is_known = [&](const ChannelLink& link) { return has_statistics(link.input); };
    if (links.empty() || !has_statistics(output) || !std::all_of(links.begin(), links.end(), is_known))
      return trace_other(node);
    for (const ChannelLink& link : links)
      sensitivities_[link.input][static_cast<Index>(link.from)] +=
          sensitivities_[output][static_cast<Index>(link.to)];
  }

  Sensitivities result() const {
    Sensitivities all;
    for (const ArrayXd& each : sensitivities_) all.emplace_back(each.data(), each.data() + each.size());
    return all;
  }

 private:
  bool has_statistics(ValueId value) const { return !statistics_[value].variance.empty(); }

  void trace_conv(const Node& node, const op::Conv& conv) {
    const ValueId input = node.inputs[0], output = node.outputs[0];
    const Index width = variances_[input].size() / conv.groups, filters = conv.filters / conv.groups;
    const Index taps = Index{conv.window.height} * conv.window.width;
    const bool has_residual = node.inputs.size() > 1;
    for (Index k = 0; k < conv.filters; ++k) {
      const Index first = k / filters * width;
      const Eigen::Map<const Eigen::ArrayXXf> weights(conv.weights->data() + k * width * taps, width, taps);
      const ArrayXd energies = weights.square().rowwise().sum().cast<double>();
      double parts = (energies * variances_[input].segment(first, width)).sum();
      if (has_residual) parts += variances_[node.inputs[1]][k];
      if (parts == 0) continue;
      double passed = variances_[output][k] / parts;
      if (has_statistics(input) && has_statistics(output)) passed = std::max(passed, kLeastPassed);
      const double of_parts = sensitivities_[output][k] * passed;
      sensitivities_[input].segment(first, width) += of_parts * energies;
      if (has_residual) sensitivities_[node.inputs[1]][k] += of_parts;
    }
  }

  /// Its inputs have equal shares, and keep those of the channels where they have as many.
  void trace_other(const Node& node) {
    std::vector<ValueId> inputs;
    for (const ValueId input : node.inputs)
      if (!graph_.values[input].constant) inputs.push_back(input);
    for (const ValueId output : node.outputs) {
      const ArrayXd shares = sensitivities_[output] * variances_[output] / static_cast<double>(inputs.size());
      for (const ValueId input : inputs) {
        if (variances_[input].size() == shares.size())
          sensitivities_[input] += shares / variances_[input];
        else
          add_share(input, shares.sum());
      }
    }
  }

  const Graph& graph_;
  const Statistics& statistics_;
  /// For each channel. What is not an image has one, and what has no statistics has a variance of 1.
  std::vector<ArrayXd> variances_, sensitivities_;
};

}  // namespace

Sensitivities estimate_sensitivities(const Model& model, const Statistics& statistics) {
  Tracer tracer(model.graph, statistics);
  if (model.head) {
    for (const HeadLevel& level : model.head->levels) {
      tracer.add_share(level.boxes, level.anchor_count, kShareOfBoxes);
      tracer.add_share(level.scores, level.anchor_count);
      if (level.objectness) tracer.add_share(*level.objectness, level.anchor_count);
      if (level.extras) tracer.add_share(level.extras->numbers, level.anchor_count);
    }
    if (model.head->prototypes) tracer.add_share(*model.head->prototypes, 1);
  } else {
    for (const ValueId output : model.graph.outputs) tracer.add_share(output, 1);
  }
  for (auto node = model.graph.nodes.rbegin(); node != model.graph.nodes.rend(); ++node) tracer.trace(*node);
  return tracer.result();
}

}  // namespace saccade::quant
