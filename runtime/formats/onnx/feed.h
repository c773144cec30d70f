// Pre-processing that a file does for itself, before its first convolution.
#pragma once

#include <string>

#include "runtime/formats/onnx/translate/tensor.h"
#include "runtime/graph/model.h"

namespace saccade::onnx {

/// Takes from the family's pre-processing whatever the graph does itself: scaling, a mean, or turning RGB
/// into BGR.
void fit_feed_to_graph(Model& model, DataType input_type);

/// As "RGB from 0 to 1, stretched".
std::string describe_feed(const Preprocessing& feed);

/// RGB from 0 to 1, stretched, unless the graph does its own scaling. That is `certain` for Ultralytics' own.
void feed_classifier(Model& model, DataType input_type, bool certain);

}  // namespace saccade::onnx
