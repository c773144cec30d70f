// Max and average pooling.
#pragma once

#include <string>

#include "hal/portable/windowed.h"
#include "hal/program/common/binding.h"
#include "hal/program/common/checks.h"
#include "hal/program/common/cost.h"

namespace saccade::hal {

/// Cells outside the image never contribute a value.
struct Pool {
  using Kind = PoolKind;
  View input, output;
  Kind kind = Kind::max;
  Window window;
  int pad_bottom = 0, pad_right = 0;  ///< For `average_padded`.

  std::string name() const { return "pool_" + to_string(output.type); }
  Views inputs() const { return {&input}; }
  Views outputs() const { return {&output}; }
  Cost cost() const { return {}; }

  void check() const {
    check_images(input, output);
    check_window(window, output);
    require(input.dims[1] == output.dims[1], "its input and output differ in channels");
  }

  Bound<PoolKernel> bind(Binder& binder) const {
    return {pooling_kernel<PoolKernel>(*this, binder), element_count(output)};
  }
};

}  // namespace saccade::hal
