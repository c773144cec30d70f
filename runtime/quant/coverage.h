// Which layers multiply in INT8, and which values are stored in it.
#pragma once

#include <cstddef>
#include <vector>

#include "runtime/graph/model.h"

namespace saccade::quant {

/// Indices into `Graph::nodes`, of convolutions.
using Layers = std::vector<int>;

/// Every convolution that can read INT8, less those that the model's file keeps in float.
Layers quantisable_layers(const Model& model);

/// For each value, whether the head reads its numbers. Those are never quantised.
std::vector<bool> head_values(const Model& model);

/// For each value, whether to store it as INT8 when `layers` read INT8: their inputs, and the images from
/// which those are moved or added together.
std::vector<bool> covered_values(const Model& model, const Layers& layers);

/// A channel of a node's output that holds nothing but numbers of one channel of an input, or zeros.
struct ChannelLink {
  ValueId input;
  std::size_t from, to;
};

/// Empty unless the node only moves an image's numbers, as concat, slice, max-pool and nearest resize do.
std::vector<ChannelLink> channel_links(const Graph& graph, const Node& node);

/// `whole` is `model.graph` quantised. The result is that with only `layers`, and what they cover, in INT8.
Graph restrict_to(const Model& model, const Graph& whole, const Layers& layers);

}  // namespace saccade::quant
