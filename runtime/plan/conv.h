// A convolution's arithmetic and weights, in the form that the plan's precision calls for.
#pragma once

#include "runtime/graph/graph.h"

namespace saccade::plan {

/// Everything but the views. Without `int8`, a quantised convolution gets the real weights that its codes
/// mean.
hal::Conv lower_conv(const Graph& graph, const Node& node, bool int8);

hal::Deconv lower_deconv(const Graph& graph, const Node& node);

}  // namespace saccade::plan
