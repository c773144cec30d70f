#include "hal/backends/cuda/tail.h"

#include <cstring>

#include "hal/backends/cuda/epilogue.h"

namespace saccade::hal::cuda {

bool can_be_tail(const Conv& tail, const Conv& first) {
  constexpr int kMostFilters = 128;
  const View &from = first.output, &input = tail.input;
  const Window& w = tail.window;
  const bool pointwise = w.height == 1 && w.width == 1 && w.stride_y == 1 && w.stride_x == 1 &&
                         w.pad_top == 0 && w.pad_left == 0 && tail.output.dims[2] == input.dims[2] &&
                         tail.output.dims[3] == input.dims[3];
  const bool reads_it = input.buffer == from.buffer && input.offset == from.offset &&
                        input.dims == from.dims && input.strides == from.strides;
  return pointwise && reads_it && first.groups == 1 && tail.groups == 1 && !tail.residual &&
         has_usual_epilogue({tail}) &&
         takes_half(tail.activation.kind) == takes_half(first.activation.kind) &&
         tail.output.dims[1] % kTailGroup == 0 && tail.output.dims[1] <= kMostFilters;
}

Epilogue bind_tail(const Conv& tail, const Gpu& gpu, DeviceMemory& memory) {
  const std::size_t inputs = tail.input.dims[1], groups = tail.output.dims[1] / kTailGroup;
  const std::size_t group_bytes = tail_group_bytes(static_cast<int>(inputs));
  const std::vector<int> order = thread_order(4, kTailGroup / 4, Type::i8);
  const std::vector<float> numbers = epilogue_numbers({tail}, order, gpu);
  std::vector<char> packed(groups * group_bytes);
  for (std::size_t group = 0; group < groups; ++group) {
    char* to = &packed[group * group_bytes];
    std::memcpy(to, &numbers[group * Epilogue::kRows * kTailGroup], kTailNumbersBytes);
    for (int column = 0; column < kTailGroup; ++column) {
      const std::size_t filter = group * kTailGroup + order[place_of_column(column, kTailGroup)];
      std::memcpy(to + kTailNumbersBytes + column * inputs, tail.codes->data() + filter * inputs, inputs);
    }
  }
  Epilogue epilogue = describe_epilogue({tail}, gpu);
  epilogue.output = memory.pixels(tail.output);
  epilogue.numbers = reinterpret_cast<const float*>(memory.place(packed));
  return epilogue;
}

}  // namespace saccade::hal::cuda
