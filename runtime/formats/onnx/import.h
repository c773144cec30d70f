// The ONNX importer.
#pragma once

#include "runtime/formats/common/request.h"

namespace saccade::onnx {

Model import_model(const formats::ImportRequest& request);

}  // namespace saccade::onnx
