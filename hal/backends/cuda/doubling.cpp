#include "hal/backends/cuda/doubling.h"

namespace saccade::hal::cuda {
namespace {

bool repeats_twice(const std::vector<float>& sources, std::int64_t size) {
  for (std::size_t i = 0; i < sources.size(); ++i)
    if (sources[i] != static_cast<float>(i >> 1)) return false;
  return static_cast<std::int64_t>(sources.size()) == 2 * size;
}

}  // namespace

bool doubles(const Resize& resize) {
  return repeats_twice(resize.source_y, resize.input.dims[2]) &&
         repeats_twice(resize.source_x, resize.input.dims[3]);
}

bool can_read_halved(const Conv& conv, const Resize& resize, const Planning& planning) {
  const View &all = conv.input, &part = resize.output, &halved = resize.input;
  const bool within = all.buffer == part.buffer && all.strides == part.strides &&
                      all.dims[2] == part.dims[2] && all.dims[3] == part.dims[3] &&
                      all.offset <= part.offset && part.offset + part.dims[1] <= all.offset + all.dims[1] &&
                      part.dims[1] < all.dims[1];
  return conv.arithmetic == Conv::Arithmetic::int8 && within && doubles(resize) &&
         same_encoding(halved, part) && part.dims[1] % kUnit == 0 &&
         !(conv.residual && conv.residual->buffer == part.buffer) && planning.is_dense_image(halved) &&
         planning.is_dense_image(part) && planning.is_dense_image(all);
}

std::optional<Task> doubling_task(FusedConv fused, const Doubling& doubling, const Planning& planning) {
  constexpr double kResizeCycles = 4000;
  const std::optional<Task> apart = conv_task(fused, planning);
  fused.doubling = doubling;
  std::optional<Task> task = conv_task(fused, planning);
  const bool gains =
      task && apart && (planning.options.shuffle != 0 || task->cycles < apart->cycles + kResizeCycles);
  return gains ? task : std::nullopt;
}

}  // namespace saccade::hal::cuda
