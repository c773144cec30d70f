// The families of a transformer's operations.
#include <cmath>

#include "hal/harness/case.h"

namespace saccade::hal::harness {
namespace {

View draw_tokens(Draft& draft, Type type, int channels, int count) {
  return draft.image(type, channels, 1, count);
}

View draw_between(Draft& draft, const View& view, float low, float high) {
  return draft.filled(view, [&] { return draft.real(low, high); });
}

}  // namespace

void draw_grid_sample(Draft& draft) {
  const int images = draft.between(1, 3), channels = draft.between(1, 9);
  const int rows = draft.between(1, 12), columns = draft.between(1, 5), kinds = draft.serial();
  const Type type = draft.any_type();
  draft.add(GridSample{
      draft.filled(draft.tensor(type, {images, channels, draft.between(1, 9), draft.between(1, 9)})),
      draw_between(draft, draft.tensor(draft.mostly(Type::f32), {images, rows, columns, 2}), -1.5F, 1.5F),
      draft.tensor(draft.mostly(type), {images, channels, rows, columns}), (kinds & 1) != 0, (kinds & 2) != 0,
      (kinds & 4) != 0});
}

void draw_layer_norm(Draft& draft) {
  const int channels = draft.one_in(2) ? draft.pick({64, 256, 384, 1024, 1100}) : draft.channels();
  const int count = draft.between(1, 40);
  const Type type = draft.any_type();
  // A mean that is far from 0 finds a variance that is taken as the difference of two large sums.
  const float mean = type == Type::f32 && channels > 8 ? draft.pick({0.F, 30.F}) : 0;
  LayerNorm op{draw_between(draft, draw_tokens(draft, type, channels, count), mean - 2, mean + 2),
               draw_tokens(draft, draft.one_in(3) ? draft.any_type() : type, channels, count),
               {},
               {},
               draft.pick({1e-5F, 0.1F}),
               draft.serial() % 3 != 0};
  for (int c = 0; c < channels; ++c) {
    op.scale.push_back(draft.real(-1, 1));
    op.shift.push_back(draft.real(-1, 1));
  }
  draft.allow(kFloatTolerance);
  draft.add(std::move(op));
}

void draw_attention(Draft& draft) {
  const int heads = draft.between(1, 3), windows = draft.pick({1, 1, 2});
  const int key_depth = draft.one_in(4) ? draft.between(1, 70) : draft.pick({8, 16, 24, 32, 64});
  const int value_depth = draft.one_in(6) ? draft.between(1, 70) : key_depth;
  const int queries = windows * draft.between(1, draft.pick({20, 20, 140}));
  const int keys = windows * draft.between(1, queries > 40 ? 70 : 200);
  const Type type = draft.mostly(draft.serial() % 2 == 0 ? Type::f16 : Type::f32);
  const auto input = [&](int depth, int count) {
    return draft.filled(draw_tokens(draft, type, heads * depth, count));
  };
  draft.add(Attention{
      input(key_depth, queries), input(key_depth, keys), input(value_depth, keys),
      draw_tokens(draft, draft.one_in(3) ? draft.any_type() : type, heads * value_depth, queries), heads,
      windows, draft.pick({1.F, 1.F, -1.F, 8.F}) / std::sqrt(static_cast<float>(key_depth))});
  draft.allow(type == Type::f16 ? kSmoothTolerance : kFloatTolerance);
}

void draw_deformable_attention(Draft& draft) {
  DeformableAttention op;
  op.heads = draft.pick({1, 3, 8});
  int cells = 0, points = 0;
  for (int level = draft.between(1, 4); level > 0; --level) {
    op.levels.push_back({draft.between(1, 9), draft.between(1, 9), draft.between(1, 6)});
    cells += op.levels.back().height * op.levels.back().width;
    points += op.heads * op.levels.back().points;
  }
  const int channels = op.heads * (draft.one_in(4) ? draft.between(1, 40) : draft.pick({8, 16, 32}));
  const int queries = draft.between(1, 40);
  const Type type = draft.any_type();
  const auto floats = [&](int count, float low, float high) {
    return draw_between(draft, draw_tokens(draft, draft.mostly(Type::f32), count, queries), low, high);
  };
  op.values = draft.filled(draw_tokens(draft, type, channels, cells));
  op.offsets = floats(2 * points, -2, 2);
  op.logits = floats(points, -4, draft.pick({4.F, 200.F}));
  op.centres = floats(2, 0, 1);
  op.sizes = floats(2, 0, draft.pick({0.3F, 0.3F, 1000.F}));
  op.output = draw_tokens(draft, draft.one_in(3) ? draft.any_type() : type, channels, queries);
  draft.allow(kFloatTolerance);
  draft.add(std::move(op));
}

}  // namespace saccade::hal::harness
