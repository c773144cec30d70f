// What an importer is asked for. It fills in what its file says, with shapes inferred, and `own_size` if it
// took another size. `load_model` does the rest.
#pragma once

#include <string>
#include <vector>

#include "runtime/graph/model.h"

namespace saccade::formats {

struct LoadOptions {
  enum class Weights {
    required,
    optional,  ///< Use them if they are there. Without them convolutions have null `weights`.
    /// Darknet and Caffe get seeded weights that keep activations alive, and a head that passes a few hundred
    /// candidates on `noise_image`. Formats that hold their own weights keep them.
    random,
  };
  Weights weights = Weights::required;
  std::uint32_t seed = 1;
  /// False keeps the file's own outputs, and says nothing of labels or pre-processing: for `infer`.
  bool for_detection = true;
  bool or_classifier = false;  ///< With `for_detection`: a classifier gets its labels and pre-processing too.
  std::vector<std::string> keep;    ///< Tensors to add to the graph's outputs, by name.
  std::vector<Shape> input_shapes;  ///< When given, these replace the file's and the `size` option.
  bool optimise = true;             ///< False skips the passes.
  /// With `input_shapes`, the inputs' numbers: ONNX may give weights and shapes as inputs, which are then
  /// taken once, at loading.
  std::vector<Floats> input_values;
};

struct ImportRequest {
  std::string path;
  std::string weights;        ///< Darknet and Caffe: the file, or empty to leave the weights null.
  int width = 0, height = 0;  ///< The `size` option, or 0. `load_model` resizes if the importer does not.
  LoadOptions load;           ///< An importer reads `for_detection` and `input_shapes`.
  std::string head;           ///< A card's `head`: how to read outputs that are not recognised.
  bool int8 = false;          ///< The `precision` option asks for it.
};

}  // namespace saccade::formats
