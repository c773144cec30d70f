// The Darknet importer.
#pragma once

#include "runtime/formats/common/request.h"

namespace saccade::darknet {

Model import_model(const formats::ImportRequest& request);

}  // namespace saccade::darknet
