// The shapes at which to translate a file: its own, as far as it has them, and the caller's.
#pragma once

#include <vector>

#include "runtime/formats/common/request.h"
#include "runtime/formats/onnx/translate/metadata.h"
#include "runtime/graph/model.h"

namespace saccade::onnx {

struct InputPlan {
  std::vector<Shape> shapes;     ///< One for each of the file's inputs.
  std::int64_t baked_batch = 1;  ///< See `BakedBatch`.
  /// A dynamic first axis is taken for the batch, which holds only if each output starts with it too.
  bool guessed_batch = false;
};

/// In the order in which to try them. Throws InputError when the request's shapes cannot fit the file.
std::vector<InputPlan> plan_inputs(const File& file, const Metadata& metadata,
                                   const formats::ImportRequest& request);

/// Whether an image's shape is N x H x W x C, as in files converted from TensorFlow.
bool is_channels_last(const Shape& shape);

}  // namespace saccade::onnx
