#include "hal/lower/coding_table.h"

#include "hal/portable/tensor.h"

namespace saccade::hal::lower {

std::vector<float> coding_table(const View& view, std::size_t row) {
  std::vector<float> table(4 * row);
  for (std::size_t c = 0; c < row; ++c) {
    const float scale = view.scale[c % view.scale.size()];
    const std::int8_t zero_point = view.zero_point[c % view.zero_point.size()];
    const Quantiser quantiser = make_quantiser(scale, zero_point);
    table[c] = scale;
    table[row + c] = zero_point;
    table[2 * row + c] = quantiser.gain;
    table[3 * row + c] = quantiser.offset;
  }
  return table;
}

}  // namespace saccade::hal::lower
