// An INT8 view's scales and zero points, laid out for vector kernels.
#pragma once

#include <cstddef>
#include <vector>

#include "hal/program/common/view.h"

namespace saccade::hal::lower {

/// Four rows of `row` floats, with a column for each channel: the scale and the zero point that read a code,
/// and the gain and the offset of the `Quantiser` that writes one. Past the last channel they repeat.
std::vector<float> coding_table(const View& view, std::size_t row);

}  // namespace saccade::hal::lower
