// The reader of each format of annotations.
#pragma once

#include <string>
#include <vector>

#include "runtime/eval/annotations.h"

namespace saccade::eval {

/// An image, and the file that holds its boxes: empty where there is none.
struct LabelFile {
  std::string image, labels;
};

Annotations read_coco(const std::string& path, const std::string& images, bool with_shapes);

/// `folder` is the one that holds the labels.
Annotations read_yolo(const std::vector<LabelFile>& files, const std::string& folder);

Annotations read_voc(const std::vector<LabelFile>& files);

}  // namespace saccade::eval
