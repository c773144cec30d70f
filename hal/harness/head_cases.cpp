// The family of whole INT8 heads, whose layers a backend may compute only where a score passes.
#include "hal/harness/case.h"

namespace saccade::hal::harness {
namespace {

/// The layers of one level, all of its grid's size.
class LevelLayers {
 public:
  LevelLayers(Draft& draft, int classes)
      : draft_(draft),
        classes_(classes),
        rows_(draft.between(1, 14)),
        columns_(draft.between(1, 22)),
        features_(draft.image(Type::i8, width(), rows_, columns_)) {}

  /// YOLOv8: the two branches start with one joined layer.
  HeadLevel branches() {
    const int box_channels = width(), class_channels = width(), bins = draft_.pick({1, 4, 16});
    const View joined = hidden(features_, box_channels + class_channels, 3);
    const bool boxes_first = draft_.one_in(2);
    const View boxes = hidden(slice(joined, boxes_first ? 0 : class_channels, box_channels), width(), 3);
    const View scores = hidden(slice(joined, boxes_first ? box_channels : 0, class_channels), width(), 3);
    HeadLevel level = start(BoxCoding::distances);
    level.coding.bins = bins;
    level.boxes = numbers(last(boxes, 4 * bins));
    level.scores = numbers(last(scores, classes_));
    return level;
  }

  /// YOLOX: separable layers, with boxes and objectness on one branch.
  HeadLevel separable() {
    const auto branch = [&] {
      const auto channels = static_cast<int>(features_.dims[1]);
      return hidden(hidden(features_, channels, draft_.pick({3, 3, 5}), channels), width(), 1);
    };
    const View scores = branch(), boxes = branch();
    HeadLevel level = start(BoxCoding::grid_exp);
    level.anchors = {8, 8};
    level.scores = numbers(last(scores, classes_));
    level.boxes = numbers(last(boxes, 4));
    level.objectness = numbers(last(boxes, 1));
    return level;
  }

  /// Darknet: one layer gives every number of several anchors.
  HeadLevel anchored() {
    const int slots = draft_.between(1, 3), each = 5 + classes_;
    View all = numbers(last(hidden(features_, width(), 3), slots * each));
    all.dims[2] = slots;
    all.strides[2] = each;
    const auto part = [&](int first, int count) {
      View view = all;
      view.offset += first;
      view.dims[3] = count;
      return view;
    };
    HeadLevel level = start(BoxCoding::grid_square);
    level.anchors.assign(std::size_t{2} * slots, 20);
    level.boxes = part(0, 4);
    level.objectness = part(4, 1);
    level.scores = part(5, classes_);
    return level;
  }

  /// A branch of their own.
  View extras(int count) { return numbers(last(hidden(features_, width(), 3), count)); }

 private:
  int width() { return draft_.pick({16, 16, 32, draft_.between(2, 12)}); }

  static HeadLevel start(BoxCoding boxes) {
    return {{boxes, true, 1, 1, 8, 8, ScoreFunction::logistic, ScoreFunction::logistic}};
  }

  View add_layer(const View& input, const View& output, int size, int groups, Activation activation) {
    const int dilation = size > 1 && draft_.one_in(10) ? 2 : 1, pad = size / 2 * dilation;
    Conv conv{input,  output,          std::nullopt, {size, size, 1, 1, pad, pad, dilation, dilation},
              groups, Arithmetic::int8};
    draw_weights(draft_, conv);
    conv.activation = activation;
    draft_.add(std::move(conv));
    return output;
  }

  View hidden(const View& input, int channels, int size, int groups = 1) {
    const View output = draft_.intermediate(Type::i8, channels, rows_, columns_);
    return add_layer(input, output, size, groups, draft_.activation(true));
  }

  View last(const View& input, int channels) {
    const View output = draft_.intermediate(Type::f32, channels, rows_, columns_);
    return add_layer(input, output, draft_.one_in(8) ? 3 : 1, 1, {});
  }

  /// An image as rows x columns x 1 x channels.
  View numbers(const View& image) const {
    return {image.buffer,
            Type::f32,
            0,
            {rows_, columns_, 1, image.dims[1]},
            {image.strides[2], image.strides[3], 0, 1}};
  }

  Draft& draft_;
  int classes_, rows_, columns_;
  View features_;
};

/// The threshold that about so many candidates of the first sample pass.
float threshold_for(Draft draft, Detect op, int candidates) {
  op.score = 0;
  op.suppression.enabled = false;
  op.suppression.max_detections = candidates + 1;
  draft.add(std::move(op));
  Case test = draft.finish();
  test.contents.resize(1);
  const auto reference = make_backend({"reference"});
  const Outcome outcome = execute(test, *reference, *reference->compile(test.program, {}), false);
  return outcome.results.front().boxes.back().score;
}

void draw_layers(Draft& draft, const std::optional<ExtraCoding>& extras) {
  const int extra_count = extras ? draw_extra_count(draft, *extras) : 0;
  const int classes = draft.pick({1, 3, 20});
  Detect op{{}, 0, std::vector<std::uint8_t>(classes, 1)};
  if (draft.one_in(3))
    for (int c = 1; c < classes; ++c) op.class_enabled[c] = draft.one_in(2) ? 0 : 1;
  for (int levels = draft.pick({1, 1, 2}); levels > 0; --levels) {
    LevelLayers layers(draft, classes);
    switch (draft.serial() % 3) {
      case 0: op.levels.push_back(layers.branches()); break;
      case 1: op.levels.push_back(layers.separable()); break;
      default: op.levels.push_back(layers.anchored()); break;
    }
    HeadLevel& level = op.levels.back();
    if (!extras) continue;
    const std::int64_t slots = level.boxes.dims[2];
    View numbers = layers.extras(static_cast<int>(slots) * extra_count);
    numbers.dims = {numbers.dims[0], numbers.dims[1], slots, extra_count};
    numbers.strides[2] = extra_count;
    level.extras = {numbers, *extras};
  }
  draw_prototypes(draft, op);
  op.suppression.enabled = draft.one_in(4);  // Without it, every candidate's box is compared.
  op.score = threshold_for(draft, op, draft.pick({0, 1, 5, 5, 20, 20, 300}));
  if (draft.one_in(4))
    op.suppression.max_candidates = draft.between(1, 8);  // A GPU then reads the head again.
  draft.add(std::move(op));
}

}  // namespace

void draw_head_layers(Draft& draft) { draw_layers(draft, std::nullopt); }

void draw_head_layers_with_extras(Draft& draft) { draw_layers(draft, draw_extra_coding(draft)); }

}  // namespace saccade::hal::harness
