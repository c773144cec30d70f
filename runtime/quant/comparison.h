// What the float model and its INT8 form find in one frame, for people to look at.
#pragma once

#include <vector>

#include "saccade/detector.h"

namespace saccade::quant {

struct Comparison {
  struct Box {
    Detection detection;
    bool alone;  ///< The other model shows no such object.
  };

  Frame frame;  ///< RGB, in host memory.
  std::vector<Box> exact, int8;
  /// How much the boxes' scores and places differ. An object that only one model finds adds its score.
  double difference = 0;
};

/// Both lists have been through NMS. Boxes over `shown` are kept, and the others serve as their counterparts.
Comparison compare(Frame frame, const Detections& exact, const Detections& int8, float shown);

}  // namespace saccade::quant
