// The family of runs of INT8 convolutions, which a backend may compute in one kernel.
#include "hal/harness/case.h"

namespace saccade::hal::harness {
namespace {

/// Now and then one that ends inside a unit of 16.
int layer_channels(Draft& draft) { return draft.pick({16, 16, 32, 32, 48, 64, 80, 8, 24, 20}); }

struct Layer {
  Window window;
  bool depthwise = false;
};

Window centred_window(int size, int stride) { return {size, size, stride, stride, size / 2, size / 2, 1, 1}; }

Layer draw_layer(Draft& draft) {
  const int stride = draft.one_in(5) ? 2 : 1;
  if (draft.one_in(3)) return {centred_window(draft.pick({3, 3, 5}), stride), true};
  if (draft.one_in(10)) return {{1, 3, stride, 1, 0, 1, 1, 1}};
  return {centred_window(draft.pick({1, 1, 3}), stride)};
}

/// Adds a layer whose output is external, or else an intermediate.
View add_layer(Draft& draft, const View& input, const Layer& layer, int channels, bool external,
               bool last = false, const std::vector<View>& residuals = {}) {
  const Window& w = layer.window;
  const std::int64_t outputs = layer.depthwise ? input.dims[1] : channels;
  const std::int64_t height = (input.dims[2] - 1) / w.stride_y + 1,
                     width = (input.dims[3] - 1) / w.stride_x + 1;
  View output = external ? draft.image(Type::i8, outputs, height, width)
                         : draft.intermediate(Type::i8, outputs, height, width);
  Conv conv{input,           output, std::nullopt, w, layer.depthwise ? static_cast<int>(outputs) : 1,
            Arithmetic::int8};
  for (const View& earlier : residuals)
    if (earlier.dims == output.dims && draft.one_in(2)) conv.residual = earlier;
  draw_weights(draft, conv);
  conv.activation = draft.activation(!last);
  draft.allow(tolerance_of(conv.activation, Type::i8));
  draft.add(std::move(conv));
  return output;
}

}  // namespace

void draw_fused(Draft& draft) {
  const int height = draft.between(1, 26), width = draft.between(1, 36);
  const bool narrow = draft.serial() % 4 == 0;
  std::vector<View> tensors{
      narrow ? draft.network_input(Type::i8, draft.pick({3, 3, 1}), height, (width + 3) / 4 * 4, true)
             : draft.image(Type::i8, layer_channels(draft), height, width)};
  if (narrow) {
    const Window window =
        draft.one_in(4) ? Window{6, 6, 2, 2, 2, 2, 1, 1} : centred_window(3, draft.between(1, 2));
    tensors.push_back(add_layer(draft, tensors[0], {window}, layer_channels(draft), false));
  }
  for (int left = draft.between(2, 4); left > 0; --left) {
    View input = tensors.back();
    if (input.dims[1] >= 32 && draft.one_in(4)) input = slice(input, 16, input.dims[1] - 16);
    const int channels =
        draft.one_in(2)
            ? static_cast<int>(tensors[draft.between(narrow, static_cast<int>(tensors.size()) - 1)].dims[1])
            : layer_channels(draft);
    tensors.push_back(add_layer(draft, input, draw_layer(draft), channels, left == 1 || draft.one_in(4),
                                left == 1, tensors));
  }
}

}  // namespace saccade::hal::harness
