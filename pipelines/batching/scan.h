// Where in a camera's frames the detector looks, and whether it looks at them all.
#pragma once

#include "runtime/tiling/layout.h"

namespace saccade::batching {

struct Scan {
  tiling::Layout layout;
  bool motion = false;  ///< Skip the frames in which nothing has moved.
};

}  // namespace saccade::batching
