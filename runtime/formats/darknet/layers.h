// Darknet's layers as graph nodes, with the meaning that AlexeyAB/darknet gives them.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "runtime/formats/darknet/cfg.h"
#include "runtime/formats/darknet/weights.h"
#include "runtime/graph/builder.h"

namespace saccade::darknet {

/// One section in the course of its translation.
struct Layer {
  const Section& section;
  std::string name;  ///< Its type and index, as "conv_12".
  ValueId input;     ///< The output of the layer before it.
  const std::vector<ValueId>& earlier;
  GraphBuilder& builder;
  Weights& weights;
  bool binary_output;  ///< An XNOR layer's `bin_output` holds, so it has no activation.
};

/// The absolute indices in a key such as `layers=-1,8` of the layer at `index`.
std::vector<int> references(const Section& section, const std::string& key, int index);

/// The outputs of the layers that `key` names.
std::vector<ValueId> sources(const Layer& layer, const std::string& key);

/// `x` after the layer's activation.
ValueId activated(const Layer& layer, ValueId x, const char* otherwise);

/// With `antialiasing` a layer leaves its stride to a blur that follows it. Without, `blurred` gives `x`.
void read_own_strides(const Section& section, hal::Window& window);
ValueId blurred(const Layer& layer, ValueId x);

using Translators = std::map<std::string, ValueId (*)(const Layer&)>;

/// Those of the layers that read the .weights file.
Translators learned_layers();

/// The type or feature of a section that saccade lacks; empty when there is none.
std::string unsupported_part(const Section& section);

/// Appends a supported layer and returns its output. Heads pass their input on.
ValueId translate(const Layer& layer);

}  // namespace saccade::darknet
