// caffe-jacinto's quantisation settings, from a .prototxt or a card.
#pragma once

#include "runtime/formats/caffe/prototxt.h"
#include "runtime/graph/model.h"

namespace saccade::caffe {

/// Changes only the hints that `settings`, a `net_quantization_param`, writes.
void read_quantisation(const Message& settings, Model& model);

}  // namespace saccade::caffe
