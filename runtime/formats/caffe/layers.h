// Caffe's layers as graph nodes.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "runtime/formats/caffe/net.h"
#include "runtime/formats/caffe/parameters.h"
#include "runtime/graph/builder.h"

namespace saccade::caffe {

/// One layer in the course of its translation.
struct Layer {
  const LayerSpec& spec;
  const std::string& name;
  std::vector<ValueId> inputs;  ///< At least one.
  GraphBuilder& builder;
  const Parameters& parameters;
  std::string& why_fixed_size;  ///< The model's, for a layer to set when it builds in the input's size.

  const Message& param(const char* field) const { return (*spec.message)[field]; }
  Shape shape() const { return builder.shape(inputs[0]); }
  /// The shape of the first input, which must have four axes.
  Shape image() const;
  /// An axis of the first input, which may count from the end.
  int axis(int written) const;
  ValueId second_input() const;
};

/// Appends the layer, and returns the value of its first top. Those of further tops follow it.
using Translators = std::map<std::string, ValueId (*)(const Layer&)>;

Translators learned_layers();     ///< Convolutions, normalisations, and the others that have weights.
Translators arithmetic_layers();  ///< Activations, pooling and other functions.
Translators shaping_layers();     ///< Those that only move numbers.

/// A window from `kernel_size`, `stride` and `pad`, or their `_h` and `_w` forms.
hal::Window read_window(const Message& param);

}  // namespace saccade::caffe
