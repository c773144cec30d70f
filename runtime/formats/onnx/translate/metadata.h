// What exporters write about a model. Ultralytics' values are Python literals.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "runtime/formats/onnx/translate/file.h"

namespace saccade::onnx {

struct Metadata {
  std::string task;  ///< As "detect" or "segment"; empty when the file does not say.
  std::vector<std::string> labels;
  std::optional<std::pair<int, int>> height_and_width;

  /// One that gives no boxes.
  bool is_other_task() const {
    return !task.empty() && task != "detect" && task != "segment" && task != "pose" && task != "obb";
  }
};

/// What cannot be understood is left empty, with a warning.
Metadata read_metadata(const File& file);

}  // namespace saccade::onnx
