#include "hal/backends/cuda/patches.h"

#include <algorithm>

namespace saccade::hal::cuda {
namespace {

/// Whether the windows lie side by side from the corner of `large`, one for each pixel of `small`.
bool tiles(const Window& w, const View& large, const View& small) {
  return w.stride_y == w.height && w.stride_x == w.width && w.pad_top == 0 && w.pad_left == 0 &&
         w.dilation_y == 1 && w.dilation_x == 1 && small.dims[0] == 1 && element_count(small) > 0 &&
         small.dims[2] * w.height <= large.dims[2] && small.dims[3] * w.width <= large.dims[3];
}

bool is_patch_embedding(const Conv& conv) {
  constexpr int kLeastSide = 8;
  return conv.groups == 1 && conv.arithmetic != Conv::Arithmetic::binary &&
         std::min(conv.window.height, conv.window.width) >= kLeastSide &&
         tiles(conv.window, conv.input, conv.output);
}

bool is_upsampling(const Deconv& deconv) {
  constexpr int kMostTaps = 16;
  const Window& w = deconv.window;
  return deconv.groups == 1 && w.height * w.width <= kMostTaps && tiles(w, deconv.output, deconv.input) &&
         deconv.output.dims[2] == deconv.input.dims[2] * w.height &&
         deconv.output.dims[3] == deconv.input.dims[3] * w.width;
}

/// An image of `size`'s height and width whose pixels each hold `taps` pixels of `like`, `pitch` channels
/// apart.
View add_stacked_image(Program& program, const View& like, const View& size, int taps, std::int64_t pitch) {
  View image = add_image(program, like.type, taps * pitch, size.dims[2], size.dims[3]);
  for (std::int64_t c = 0; like.type == Type::i8 && c < image.dims[1]; ++c) {
    image.scale.push_back(like.scale[c % pitch % like.scale.size()]);
    image.zero_point.push_back(like.zero_point[c % pitch % like.zero_point.size()]);
  }
  return image;
}

/// Each patch is gathered into one pixel, in the order that a filter's weights already have.
void add_patch_embedding(Program& program, const std::string& name, Conv conv) {
  const Window w = conv.window;
  const std::int64_t channels = conv.input.dims[1];
  const View patches = add_stacked_image(program, conv.input, conv.output, w.height * w.width, channels);
  View from = conv.input, to = conv.input;
  from.dims = to.dims = {1, channels, patches.dims[2], patches.dims[3], w.height, w.width};
  const std::int64_t row = conv.input.strides[2], column = conv.input.strides[3];
  from.strides = {0, conv.input.strides[1], w.height * row, w.width * column, row, column};
  to.buffer = patches.buffer;
  to.offset = 0;
  to.strides = {0, 1, patches.strides[2], patches.strides[3], w.width * channels, channels};
  program.operations.push_back({name + "/patches", Copy{from, to}});
  conv.input = patches;
  conv.window = {};
  program.operations.push_back({name, std::move(conv)});
}

/// One convolution computes every tap, and a copy for each deals it out.
void add_upsampling(Program& program, const std::string& name, const Deconv& deconv) {
  const Window& w = deconv.window;
  const int taps = w.height * w.width;
  const std::int64_t inputs = deconv.input.dims[1], outputs = deconv.output.dims[1];
  const std::int64_t pitch = (outputs + 3) / 4 * 4;
  Conv conv;
  conv.input = deconv.input;
  conv.output = add_stacked_image(program, deconv.output, deconv.input, taps, pitch);
  conv.activation = deconv.activation;
  conv.bias.resize(taps * pitch);
  std::vector<float> weights(taps * pitch * inputs);
  for (int tap = 0; tap < taps; ++tap)
    for (std::int64_t c = 0; c < outputs; ++c) {
      conv.bias[tap * pitch + c] = deconv.bias[c];
      std::copy_n(&(*deconv.weights)[(c * taps + tap) * inputs], inputs,
                  &weights[(tap * pitch + c) * inputs]);
    }
  conv.weights = std::make_shared<const std::vector<float>>(std::move(weights));
  program.operations.push_back({name, conv});

  for (int tap = 0; tap < taps; ++tap) {
    View to = deconv.output;
    to.offset += tap / w.width * to.strides[2] + tap % w.width * to.strides[3];
    to.dims = {1, outputs, deconv.input.dims[2], deconv.input.dims[3]};
    to.strides[2] *= w.height;
    to.strides[3] *= w.width;
    program.operations.push_back({name + "/tap", Copy{slice(conv.output, tap * pitch, outputs), to}});
  }
}

}  // namespace

SplitProgram split_patch_layers(const Program& program) {
  SplitProgram split{program, {}};
  split.program.operations.clear();
  for (std::size_t index = 0; index < program.operations.size(); ++index) {
    const Operation& operation = program.operations[index];
    const auto* conv = std::get_if<Conv>(&operation.op);
    const auto* deconv = std::get_if<Deconv>(&operation.op);
    if (conv != nullptr && is_patch_embedding(*conv))
      add_patch_embedding(split.program, operation.name, *conv);
    else if (deconv != nullptr && is_upsampling(*deconv))
      add_upsampling(split.program, operation.name, *deconv);
    else
      split.program.operations.push_back(operation);
    split.origins.resize(split.program.operations.size(), static_cast<int>(index));
  }
  return split;
}

}  // namespace saccade::hal::cuda
