// The families that export their branches undecoded: NanoDet, PicoDet, YuNet, SCRFD, and YOLOs cut for NPUs.
// Such a file cannot say how to decode it or feed it, so the family is known by which branches a level has.
#pragma once

#include <vector>

#include "runtime/formats/onnx/head/probe.h"
#include "runtime/formats/onnx/translate/file.h"
#include "runtime/graph/model.h"

namespace saccade::onnx {

/// Sets the model's `head`, `family` and `preprocessing`, where one family accounts for every output.
bool recognise_by_branches(Probe& probe, const File& file, const std::vector<ValueId>& outputs, Model& model);

}  // namespace saccade::onnx
