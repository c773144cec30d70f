// The heads of detection transformers: a box and a row of logits for each query, and no NMS.
#pragma once

#include "runtime/formats/onnx/translate/translator.h"
#include "runtime/graph/model.h"

namespace saccade::onnx {

/// Gives `model` its head, family and pre-processing, if it is of that kind and the file's outputs are what
/// those queries mean. The backend's decoding then replaces any post-processor, and its inputs are left
/// unread.
bool recognise_queries(const Translator& translator, Model& model);

}  // namespace saccade::onnx
