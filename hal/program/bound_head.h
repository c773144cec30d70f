// A `Detect` operation bound to a backend's memory.
#pragma once

#include <vector>

#include "hal/portable/decode.h"
#include "hal/program/bind.h"
#include "hal/program/program.h"

namespace saccade::hal {

struct BoundHead {
  std::vector<Level> levels;
  int anchors = 0;  ///< Of all the levels.
  int classes = 0;
};

/// For a view of dims rows x columns x anchors x numbers.
HeadTensor bind_numbers(const View& view, Binder& binder);

/// Throws InputError when the head has more candidates than a key can number.
BoundHead bind_head(const Detect& detect, Binder& binder);

}  // namespace saccade::hal
