// Replaces a tail with the backend's own decoding of the last convolutions' maps.
#pragma once

#include <vector>

#include "runtime/formats/onnx/head/prediction.h"

namespace saccade::onnx {

/// Gives levels only where the decoding that the backends run matches the tail on random numbers, for every
/// anchor of every level; else none. Where the prediction has no `form`, they lack a box coding and anchors.
std::vector<HeadLevel> lift(Probe& probe, const Prediction& prediction);

}  // namespace saccade::onnx
