// The end of a file whose outputs have a size that depends on the image, as after NMS. A plan's sizes are
// fixed, so for `infer` these last layers run on the host, once the network has.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/formats/onnx/translate/translator.h"
#include "runtime/graph/model.h"

namespace saccade::onnx {

/// `computed` receives the tensors that the graph must give, as its first outputs. Those of its outputs
/// that `keep` names follow the file's own.
Model::Finish make_finish(std::shared_ptr<const File> file, const Translator& translator,
                          const std::vector<std::string>& keep, std::vector<std::string>& computed);

}  // namespace saccade::onnx
