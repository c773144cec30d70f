// What the convolution kernels' epilogue needs from the host.
#pragma once

#include <vector>

#include "hal/backends/cuda/task.h"

namespace saccade::hal::cuda {

/// The channel of each value that the `sharers` threads of a group hold, `count` each and thread by thread.
std::vector<int> thread_order(int sharers, int count, Type type);

/// `Epilogue::numbers`: group by group. In a row the threads take turns with four channels each of their part
/// of `order`, so that their loads meet in no bank. With `offset_sums`, which is only for SiLU, the numbers
/// are for sums that have kRoundingMagic added.
std::vector<float> epilogue_numbers(const FusedConv& fused, const std::vector<int>& order, const Gpu& gpu,
                                    bool offset_sums = false);

/// Whether its sums are only scaled, and stored as FP32, as in a head's last layer.
bool gives_logits(const Conv& conv);

/// Whether the lean kernels have its activation, and its kind of output.
bool has_usual_epilogue(const FusedConv& fused);

/// An epilogue with no addresses yet.
Epilogue describe_epilogue(const FusedConv& fused, const Gpu& gpu);

/// An epilogue with its tensors' addresses, and its numbers uploaded.
Epilogue bind_epilogue(const FusedConv& fused, const std::vector<int>& order, const Gpu& gpu,
                       DeviceMemory& memory);

/// The place among a group's `width` channels, in thread order, of the one that `mma` has in `column`.
constexpr int place_of_column(int column, int width) {
  return column % 8 / 2 * (width / 4) + column / 8 * 2 + column % 2;
}

/// Where a word of a step's weights lies, for kernels whose lanes load those of 16 columns at once.
constexpr int lane_byte(int column, int unit, int word) {
  return (column / 16 * 32 + column % 8 * 4 + word) * kUnit + (column / 8 % 2 * 2 + unit) * 4;
}

/// What the input's padding reads as, in `padding_pitch` bytes.
std::vector<char> padding_pixel(const Conv& conv);

/// Uploads that; for a window of 3x3, `kPaddingCopies` times.
const char* bind_padding(const Conv& conv, DeviceMemory& memory);

/// A task with the views that a convolution reads and writes.
Task task_for(const FusedConv& fused);

}  // namespace saccade::hal::cuda
