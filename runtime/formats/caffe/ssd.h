// SSD's PriorBox and DetectionOutput layers, which become a head rather than nodes.
#pragma once

#include <vector>

#include "runtime/formats/caffe/layers.h"
#include "runtime/graph/head.h"

namespace saccade::caffe {

PriorBoxes read_prior_boxes(const Layer& layer);

/// The tensor that Caffe would compute, 1 x 2 x 4N: corners, then variances.
ValueId add_prior_tensor(GraphBuilder& builder, const std::string& name,
                         const std::vector<PriorBoxes>& priors);

/// `layer` is a DetectionOutput, and its inputs are its locations and confidences.
Head read_detection_output(const Layer& layer, std::vector<PriorBoxes> priors);
/// The same head as one level, which reads those inputs as they are rather than the maps behind them.
Head read_flat_detection_output(const Layer& layer, std::vector<PriorBoxes> priors);

}  // namespace saccade::caffe
