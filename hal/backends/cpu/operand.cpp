#include "hal/backends/cpu/operand.h"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include <algorithm>

#include "hal/lower/coding_table.h"

namespace saccade::hal::cpu {

Operand::Operand(const View& view, Cell row, Cell column, host::HostMemory& memory)
    : sample_bytes_(memory.sample_bytes(view.buffer)) {
  const int size = size_of(view.type);
  matrix_ = {static_cast<char*>(memory.address(view.buffer)) + view.offset * size, row.offset * size,
             column.offset * size, view.type == Type::i8, column.channel != 0};
  if (!matrix_.codes) return;
  const std::size_t pitch = std::max(view.scale.size(), view.zero_point.size()) + kChannelGroup;
  const float* tables = memory.place(lower::coding_table(view, pitch));
  matrix_.scale = tables;
  matrix_.zero_point = tables + pitch;
  matrix_.gain = tables + 2 * pitch;
  matrix_.offset = tables + 3 * pitch;
}

bool is_pixel_matrix(const View& view) { return view.type != Type::f16 && is_fast_image(view, 1); }

Operand pixel_matrix(const View& image, host::HostMemory& memory) {
  const bool each_channel = image.scale.size() > 1 || image.zero_point.size() > 1;
  return {image, {image.strides[3], 0}, {1, each_channel ? 1 : 0}, memory};
}

const float* WindowOperands::place_floats(const std::vector<float>& values, std::int64_t count,
                                          float otherwise, host::HostMemory& memory) {
  return memory.place(values.empty() ? std::vector<float>(count, otherwise) : values);
}

View add_temporary(const View& like, Type type, host::HostMemory& memory) {
  Program holder;
  View view = add_image(holder, type, like.dims[1], like.dims[2], like.dims[3]);
  view.buffer = memory.add_buffer(holder.buffers.front().bytes);
  if (type == Type::i8) {
    view.scale = like.scale;
    view.zero_point = like.zero_point;
  }
  return view;
}

#ifdef __x86_64__
FlushDenormals::FlushDenormals(bool wanted) {
  constexpr unsigned kFlushInputsAndResults = 0x8040;
  if (!wanted) return;
  saved_ = _mm_getcsr();
  _mm_setcsr(saved_ | kFlushInputsAndResults);
}

FlushDenormals::~FlushDenormals() {
  if (saved_ != 0) _mm_setcsr(saved_);
}
#else
FlushDenormals::FlushDenormals(bool /*wanted*/) {}

FlushDenormals::~FlushDenormals() = default;
#endif

}  // namespace saccade::hal::cpu
