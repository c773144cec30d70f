// DetectionOutput as a tensor, for `infer`. Its length depends on the image and a plan's sizes are fixed, so
// it is made on the host once the network has run. A detector has no need of it.
#pragma once

#include <string>
#include <vector>

#include "runtime/formats/caffe/layers.h"
#include "runtime/graph/model.h"

namespace saccade::caffe {

/// Appends what the rows are made from to the graph's outputs, which must be empty. The result replaces those
/// with Caffe's 1 x 1 x K x 7 tensor, except for any that `keep` names.
Model::Finish add_detection_rows(const Layer& layer, const std::vector<PriorBoxes>& priors,
                                 const std::vector<std::string>& keep);

}  // namespace saccade::caffe
