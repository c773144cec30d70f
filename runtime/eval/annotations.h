// The true boxes of a set of images, from COCO JSON or a folder of YOLO .txt or VOC .xml files.
#pragma once

#include <string>
#include <vector>

#include "runtime/eval/average_precision.h"

namespace saccade::eval {

struct AnnotatedImage {
  std::string path;
  std::vector<GroundTruth> objects;  ///< `class_id` is an index into the categories.
  int width = 0, height = 0;         ///< As the annotations state them, or 0.
};

struct Annotations {
  /// What is known of the categories, and so how they can be matched to a model's classes.
  enum class Identity {
    names,          ///< VOC
    ordered_names,  ///< COCO, or YOLO with a file of names
    order,          ///< YOLO: the categories are numbers, up to the highest that is used.
  };
  std::string path;
  Identity identity = Identity::names;
  std::vector<std::string> categories;  ///< By ascending id.
  bool starts_with_parent = false;      ///< The first category has no boxes, and only groups the others.
  bool normalised = false;              ///< Boxes are in fractions of the image's sides, not in pixels.
  std::vector<AnnotatedImage> images;
};

/// `images` is the folder of the pictures. Throws InputError with the file, the place and the cause.
/// COCO's masks and keypoints are most of a file, and are kept only `with_shapes`.
Annotations read_annotations(const std::string& path, const std::string& images, bool with_shapes = false);

/// For each class of a model, its category, or -1. `background` is a class to pass over, or -1.
/// Throws InputError when nothing matches.
std::vector<int> match_categories(const Annotations& annotations, const std::vector<std::string>& labels,
                                  int background);

}  // namespace saccade::eval
