#include "hal/backends/cpu/space_to_depth.h"

#include <algorithm>
#include <cstring>

#include "hal/backends/cpu/operand.h"
#include "hal/backends/cpu/packing.h"
#include "hal/backends/cpu/winograd.h"

namespace saccade::hal::cpu {
namespace {

/// A picture's pixel has four bytes. Those beyond its channels go along, and meet weights of 0.
constexpr std::int64_t kPicturePixel = 4, kBlockPixel = 4 * kPicturePixel;

bool is_wide_stem(const Conv& op) {
  const Window& w = op.window;
  return op.arithmetic == Arithmetic::int8 && op.groups == 1 && op.input.strides[3] == kPicturePixel &&
         w.height == 6 && w.width == 6 && w.stride_y == 2 && w.stride_x == 2 && w.dilation_y == 1 &&
         w.dilation_x == 1 && w.pad_top % 2 == 0 && w.pad_left % 2 == 0;
}

/// The same sums over blocks. Its input has yet to be given a buffer.
Conv over_blocks(const Conv& op) {
  const std::int64_t inputs = op.input.dims[1], outputs = op.output.dims[1];
  const auto codes = std::make_shared<std::vector<std::int8_t>>(outputs * 9 * kBlockPixel);
  const std::int8_t* from = op.codes->data();
  for (std::int64_t output = 0; output < outputs; ++output) {
    for (std::int64_t y = 0; y < 6; ++y) {
      for (std::int64_t x = 0; x < 6; ++x, from += inputs) {
        const std::int64_t block = output * 9 + y / 2 * 3 + x / 2, place = y % 2 * 2 + x % 2;
        std::copy_n(from, inputs, codes->data() + block * kBlockPixel + place * kPicturePixel);
      }
    }
  }
  Conv conv = op;
  conv.codes = codes;
  conv.window = {3, 3, 1, 1, op.window.pad_top / 2, op.window.pad_left / 2};
  conv.input.dims = {1, kBlockPixel, (op.input.dims[2] + 1) / 2, (op.input.dims[3] + 1) / 2};
  conv.input.scale = {1};
  conv.input.zero_point.resize(kBlockPixel);
  for (std::int64_t c = 0; c < kBlockPixel; ++c)
    conv.input.zero_point[c] = zero_point_of(op.input, c % kPicturePixel);
  return conv;
}

/// `to` is the row's first place in its row of blocks.
void scatter_row(const char* from, std::int64_t width, char* to) {
  for (; width >= 2; width -= 2, from += 2 * kPicturePixel, to += kBlockPixel)
    std::memcpy(to, from, 2 * kPicturePixel);
  if (width == 1) std::memcpy(to, from, kPicturePixel);
}

}  // namespace

Plan plan_space_to_depth(const Conv& op, const Kernels& kernels, const host::Context& context) {
  if (!is_wide_stem(op)) return {};
  Conv conv = over_blocks(op);
  if (!suits_winograd(conv, kernels, context.shuffle)) return {};
  conv.input = add_temporary(conv.input, Type::i8, context.memory);
  char* const blocks = static_cast<char*>(context.memory.address(conv.input.buffer));
  // Where a side of the picture is odd, the last blocks reach into the padding.
  for (std::int64_t block = 0; block < pixel_count(conv.input); ++block)
    std::memcpy(blocks + block * kBlockPixel, conv.input.zero_point.data(), kBlockPixel);

  host::Launch launch = plan_winograd(conv, kernels, context);
  launch.variant += "_stem";
  launch.run = [&pool = context.pool, convolve = launch.run, picture = pixel_matrix(op.input, context.memory),
                blocks, height = op.input.dims[2], width = op.input.dims[3],
                pitch = conv.input.strides[2]](host::Sample& sample) {
    const char* pixels = picture.at(sample.index).data;
    pool.run_ranges(height, 2, [&](std::int64_t begin, std::int64_t end, int /*thread*/) {
      for (std::int64_t y = begin; y < end; ++y)
        scatter_row(pixels + y * width * kPicturePixel, width,
                    blocks + y / 2 * pitch + y % 2 * 2 * kPicturePixel);
    });
    convolve(sample);
  };
  return launch;
}

}  // namespace saccade::hal::cpu
