// The Caffe importer.
#pragma once

#include "runtime/formats/common/request.h"

namespace saccade::caffe {

Model import_model(const formats::ImportRequest& request);

}  // namespace saccade::caffe
