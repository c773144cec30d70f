// A .prototxt of any generation, for training, testing or deployment, as the layers of its deploy form.
#pragma once

#include <string>
#include <vector>

#include "runtime/formats/caffe/prototxt.h"
#include "runtime/graph/graph.h"

namespace saccade::caffe {

struct LayerSpec {
  std::string name;
  std::string type;  ///< As current Caffe spells it.
  std::vector<std::string> bottoms, tops;
  const Message* message;
};

struct InputSpec {
  std::string name;
  Shape shape;  ///< A data layer may leave its channels, height and width unsaid, as 0.
};

/// It points into the message that it was read from.
struct Net {
  std::vector<InputSpec> inputs;
  std::vector<LayerSpec> layers;
  std::vector<std::string> dropped;    ///< Layers that serve only training or scoring.
  const Message* transform = nullptr;  ///< The data layer's `transform_param`.
};

Net deploy_form(const Message& root);

}  // namespace saccade::caffe
