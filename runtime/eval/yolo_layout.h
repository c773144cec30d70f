// What a set of YOLO labels says of itself, in the files that labelling tools leave beside it or above it.
#pragma once

#include <string>
#include <vector>

namespace saccade::eval {

struct YoloLayout {
  enum class Extras {
    unknown,
    outlines,   ///< A line of more than five numbers is a polygon.
    keypoints,  ///< It is a box and then its keypoints.
  };
  std::string path;  ///< Of the file that names the classes; empty where there is none.
  std::vector<std::string> names;
  Extras extras = Extras::unknown;
};

/// `folder` holds the labels. Throws InputError where two files disagree.
YoloLayout find_yolo_layout(const std::string& folder);

}  // namespace saccade::eval
