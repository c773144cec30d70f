// A convolution's constants, in the order and the form that a micro-kernel reads them.
#pragma once

#include <vector>

#include "hal/backends/cpu/kernels.h"
#include "hal/backends/host/launch.h"

namespace saccade::hal::cpu {

/// Output channels that one micro-kernel computes together.
struct Panel {
  int group;  ///< Panels of a group are consecutive, and read the same input channels.
  int first_channel, channels;
  int width;  ///< Its channels, rounded up to the kernel's vectors.
  Multiply multiply;
  const char* weights;
};

/// The words that hold so many channels of a pixel.
int words_for(int channels, Word word);

/// Panels without their weights.
std::vector<Panel> split_into_panels(const Conv& op, const Multiplier& multiplier, int lanes,
                                     unsigned shuffle);

std::vector<Panel> pack_panels(const Conv& op, const Multiplier& multiplier, int lanes,
                               const host::Context& context);

/// A staged pixel of padding for each group.
std::vector<std::uint32_t> pack_padding(const Conv& op, Word word);

inline std::int8_t zero_point_of(const View& view, std::int64_t channel) {
  return view.zero_point[channel % view.zero_point.size()];
}

}  // namespace saccade::hal::cpu
