// The one driver of convolutions and pools.
//
// The output is cut into blocks of pixels and panels of channels. A thread first stages the input of a block:
// it copies it into memory of its own, with the padding filled in and the numbers in the form that the
// multiply instruction takes. The micro-kernel then meets no edges, and no window is ever unrolled into a
// matrix.
#pragma once

#include <optional>
#include <vector>

#include "hal/backends/cpu/operand.h"
#include "hal/backends/cpu/packing.h"

namespace saccade::hal::cpu {

struct SlidingWindow {
  View input, output;  ///< Both satisfy `is_pixel_matrix`, like the residual.
  std::optional<View> residual;
  Window window;

  int group_inputs = 0;
  int words = 0;  ///< For a staged pixel.
  Stage stage = nullptr;
  bool stage_only_copies = false;  ///< The kernel can read the input where it lies, if it needs no padding.
  bool run_each_cell = false;      ///< For kernels that do not mix channels: a run is one word at each cell.
  bool flush_denormals = false;
  std::vector<std::uint32_t> padding;  ///< A staged pixel for each group.
  std::vector<Panel> panels;

  std::vector<float> multiplier, bias;  ///< Empty means 1 and 0.
  Activation activation;
  bool activate_last = false;
};

/// False for an empty image, and for windows so sparse that staging their padding would waste memory.
bool can_slide(const View& input, const View& output, const Window& window);

std::function<void(host::Sample&)> plan_sliding_window(const SlidingWindow& sliding, const Kernels& kernels,
                                                       const host::Context& context);

/// One that stages kChannelGroup floats a pixel and gives each group to `multiply`. The caller adds
/// weights.
SlidingWindow channelwise_window(const View& input, const View& output, const Window& window,
                                 Multiply multiply, float padding, const Kernels& kernels);

}  // namespace saccade::hal::cpu
