// Rewrites that make a graph faster. Each keeps the graph's outputs, their names, and up to rounding their
// values.
#pragma once

#include <string>
#include <vector>

#include "runtime/graph/model.h"

namespace saccade::passes {

/// Runs every pass, in the order in which they are declared here.
void optimise(Model& model);

/// Computes the nodes that read only constants.
void fold_constants(Graph& graph);
/// Drops the nodes that change nothing, and joins runs of reshapes.
void remove_identities(Graph& graph);
/// Finds SiLU, mish, hard-swish and GELU where a file spells them out.
void recognise_activations(Graph& graph);
/// Finds layer norm, attention and deformable attention. Where there are any, linear layers become 1x1
/// convolutions too, and the work between them is done on images. The graph then holds its input's size.
void recognise_transformer(Graph& graph);
/// A row times a constant matrix becomes a 1x1 convolution.
void convolve_products(Graph& graph);
/// Moves padding, channel scales and shifts, activations and residual sums into the convolution beside them.
/// `names` of nodes that are absorbed become that of the survivor.
void fuse(Graph& graph, std::vector<std::string>& names);
/// Four step-2 slices, joined and convolved (a "Focus" stem), become one convolution of twice the stride.
void absorb_focus(Graph& graph);
/// Max-pools of 5, 9 and 13 over one tensor become three of 5 in a row.
void cascade_pools(Graph& graph);
/// Convolutions with the same input and window become one, sliced afterwards. Those named in `apart` stay.
void merge_siblings(Graph& graph, const std::vector<std::string>& apart);
/// Drops the values that nothing uses, and renumbers the rest.
void compact(Model& model);

}  // namespace saccade::passes
