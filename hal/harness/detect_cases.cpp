// The family of detection heads: every coding and layout, ties, crowds, caps and overflows.
#include <algorithm>
#include <cmath>
#include <limits>

#include "hal/harness/case.h"

namespace saccade::hal::harness {
namespace {

/// What the levels of a head have in common.
struct Head {
  enum class Crowd { sparse, thousands, over_the_cap };
  enum class Layout { one_pixel, apart, planar };

  Coding coding;
  Crowd crowd = Crowd::sparse;
  Layout layout = Layout::apart;
  int classes = 1, slots = 1;
  bool objectness = false, class_ids = false, ties = false;
};

bool has_priors(BoxCoding c) {
  return c >= BoxCoding::prior_centre_size && c <= BoxCoding::prior_corner_size;
}
bool has_anchors(BoxCoding c) { return c <= BoxCoding::grid_square; }

Head draw_head(Draft& draft) {
  Head head;
  Coding& coding = head.coding;
  coding.boxes = static_cast<BoxCoding>(draft.serial() % (static_cast<int>(BoxCoding::corners_yx) + 1));
  coding.box_logits = draft.one_in(2);
  coding.xy_scale = draft.pick({1.F, 1.1F, 2.F});
  coding.bins = coding.boxes == BoxCoding::distances ? draft.pick({1, 16, 16, 5}) : 1;
  coding.scores = draft.pick(
      {ScoreFunction::none, ScoreFunction::logistic, ScoreFunction::logistic, ScoreFunction::softmax});
  coding.objectness = draft.pick({ScoreFunction::none, ScoreFunction::logistic});
  head.layout = draft.pick({Head::Layout::one_pixel, Head::Layout::apart, Head::Layout::planar});
  head.classes = draft.pick({1, 2, 3, 20, 80, 91});
  head.slots = draft.pick({1, 1, 3, 5});
  head.objectness = draft.one_in(2);
  head.ties = draft.one_in(2);
  head.crowd = draft.serial() % 10 == 1   ? Head::Crowd::thousands
               : draft.serial() % 20 == 2 ? Head::Crowd::over_the_cap
                                          : Head::Crowd::sparse;
  if (head.crowd != Head::Crowd::sparse) {
    coding.scores = ScoreFunction::logistic;
    head.classes = draft.pick({1, 4, 80});
    head.slots = 1;
  } else if (draft.one_in(6)) {
    head.class_ids = true;
    coding.scores = ScoreFunction::none;
  }
  return head;
}

/// In a crowd every score passes; otherwise a few do.
float draw_score(Draft& draft, const Head& head, ScoreFunction function, int rarity) {
  const bool high = head.crowd != Head::Crowd::sparse || draft.one_in(rarity);
  float score = high ? draft.real(0.6F, 0.93F) : draft.real(0.07F, 0.3F);
  if (head.ties) score = std::round(score * 8) / 8;
  return function == ScoreFunction::none ? score : std::log(score / (1 - score)) * 2;
}

float draw_box_number(Draft& draft, const Coding& coding, int number) {
  switch (coding.boxes) {
    case BoxCoding::distances: return coding.bins > 1 ? draft.real(-4, 4) : draft.real(0.5F, 3);
    case BoxCoding::centre_size: return number < 2 ? draft.real(0, 30) : draft.real(2, 9);
    case BoxCoding::corners_xy:
    case BoxCoding::corners_yx:
      return number < 2 ? draft.real(0, 12) : draft.real(10, 22);  // A few inside out.
    default: return draft.real(-1, 1);
  }
}

/// Hands out the views of a level, each of rows x columns x slots x numbers.
class LevelMemory {
 public:
  LevelMemory(Draft& draft, const Head& head, int rows, int columns, int numbers)
      : draft_(draft), layout_(head.layout), grid_{rows, columns, head.slots} {
    if (layout_ == Head::Layout::apart) return;
    const std::int64_t anchors = grid_[0] * grid_[1] * grid_[2], pixel = (grid_[2] * numbers + 3) / 4 * 4;
    const bool planar = layout_ == Head::Layout::planar;
    whole_ = draft.dense(Type::f32, {planar ? anchors * numbers : pixel * rows * columns});
    whole_.strides =
        planar ? Dims{grid_[1] * grid_[2], grid_[2], 1, anchors} : Dims{columns * pixel, pixel, numbers, 1};
  }

  /// `value` is given the index of the number within its anchor.
  View take(int numbers, const std::function<float(int)>& value) {
    const Dims dims{grid_[0], grid_[1], grid_[2], numbers};
    View view = layout_ == Head::Layout::apart ? draft_.dense(Type::f32, dims) : whole_;
    view.dims = dims;
    if (layout_ != Head::Layout::apart) whole_.offset += numbers * whole_.strides[3];
    int index = 0;
    return draft_.filled(view, [&] { return value(index++ % numbers); });
  }

 private:
  Draft& draft_;
  Head::Layout layout_;
  Dims grid_;
  View whole_;
};

View draw_priors(Draft& draft, const View& boxes) {
  int index = 0;
  View priors = draft.filled(draft.dense(Type::f32, {boxes.dims[0], boxes.dims[1], boxes.dims[2], 8}), [&] {
    const int number = index++ % 8;
    return number < 2 ? draft.real(0, 8) : number < 4 ? draft.real(10, 18) : draft.pick({0.1F, 0.2F});
  });
  if (!draft.one_in(4)) draft.freeze(priors);
  return priors;
}

HeadLevel draw_level(Draft& draft, const Head& head, int rows, int columns) {
  HeadLevel level{head.coding};
  level.coding.stride_x = draft.pick({8.F, 8.F, 10.5F});
  level.coding.stride_y = draft.pick({8.F, 8.F, 7.F});
  const int box_numbers = 4 * head.coding.bins, scores = head.class_ids ? 1 : head.classes;
  LevelMemory memory(draft, head, rows, columns, box_numbers + head.objectness + scores + head.class_ids);
  level.boxes =
      memory.take(box_numbers, [&](int number) { return draw_box_number(draft, head.coding, number); });
  if (head.objectness)
    level.objectness =
        memory.take(1, [&](int) { return draw_score(draft, head, head.coding.objectness, 2); });
  level.scores =
      memory.take(scores, [&](int) { return draw_score(draft, head, head.coding.scores, scores + 1); });
  if (head.class_ids)
    level.class_ids =
        memory.take(1, [&](int) { return static_cast<float>(draft.between(-1, head.classes)); });
  if (has_priors(head.coding.boxes)) level.priors = draw_priors(draft, level.boxes);
  for (int i = 0; has_anchors(head.coding.boxes) && i < 2 * head.slots; ++i)
    level.anchors.push_back(draft.real(10, 60));
  return level;
}

Suppression draw_suppression(Draft& draft, const Head& head) {
  Suppression rule;
  rule.iou = draft.pick({0.F, 0.3F, 0.45F, 0.45F, 0.65F, 0.8F});
  rule.max_detections = draft.pick({1, 10, 100, 300, 300, 1000});
  if (head.crowd == Head::Crowd::sparse && draft.one_in(5)) rule.max_candidates = draft.between(1, 100);
  switch (draft.between(0, 8)) {
    case 0: rule.enabled = false; break;
    case 1: rule.across_classes = true; break;
    case 2: rule.distance_power = 0.6F; break;
    case 3: rule.eta = 0.9F; [[fallthrough]];
    case 4: rule.class_top_k = draft.pick({3, 40, 400}); break;
    default: break;
  }
  return rule;
}

/// Makes the level's last objectness, or else its last anchor's first score, infinite or NaN.
void spoil(Draft& draft, const HeadLevel& level) {
  View one = level.objectness.value_or(level.scores);
  for (int axis = 0; axis < 3; ++axis) one.offset += (one.dims[axis] - 1) * one.strides[axis];
  one.dims = {1, 1, 1, 1};
  using Float = std::numeric_limits<float>;
  draft.filled(one, [&] { return draft.pick({Float::infinity(), -Float::infinity(), Float::quiet_NaN()}); });
}

Detect draw_boxes(Draft& draft) {
  const Head head = draw_head(draft);
  Detect op{{}, 0.25F, std::vector<std::uint8_t>(head.classes, 1), draw_suppression(draft, head)};
  if (head.crowd == Head::Crowd::sparse) {
    op.score = draft.pick({0.005F, 0.25F, 0.25F, 0.5F, 0.99F});
    for (int c = 1; c < head.classes; ++c) op.class_enabled[c] = draft.one_in(6) ? 0 : 1;
    for (int levels = draft.between(1, 3); levels > 0; --levels) {
      const int rows = draft.between(1, 9);
      op.levels.push_back(draw_level(draft, head, rows, draft.between(1, 11)));
    }
  } else {
    const int candidates = head.crowd == Head::Crowd::thousands ? 8000 : 36000;
    op.levels.push_back(draw_level(draft, head, 10, candidates / 10 / head.classes));
  }
  if (draft.serial() % 10 == 7) spoil(draft, op.levels.back());
  return op;
}

}  // namespace

void draw_detect(Draft& draft) { draft.add(draw_boxes(draft)); }

ExtraCoding draw_extra_coding(Draft& draft) {
  const int serial = draft.serial();  // Every coding of boxes and every crowd meets each kind.
  return {static_cast<ExtraCoding::Kind>((serial + serial / 9) % 3),
          !draft.one_in(3),
          draft.one_in(2),
          draft.pick({1.F, 2.F, 3.14F}),
          draft.pick({0.F, 0.5F, -0.8F}),
          draft.pick({2, 3})};
}

int draw_extra_count(Draft& draft, const ExtraCoding& coding) {
  if (coding.kind == ExtraCoding::Kind::angle) return 1;
  return coding.kind == ExtraCoding::Kind::mask ? draft.pick({1, 7, 32})
                                                : coding.point_numbers * draft.pick({1, 5, 17});
}

void draw_prototypes(Draft& draft, Detect& detect) {
  if (!detect.has_extras(ExtraCoding::Kind::mask)) return;
  const Dims dims{draft.between(1, 24), draft.between(1, 30), 1, detect.levels[0].extras->numbers.dims[3]};
  detect.prototypes = {draft.filled(draft.tensor(Type::f32, dims)), draft.pick({4.F, 2.5F}), 4};
}

void draw_extras(Draft& draft) {
  Detect op = draw_boxes(draft);
  const ExtraCoding coding = draw_extra_coding(draft);
  const int count = draw_extra_count(draft, coding);
  for (HeadLevel& level : op.levels) {
    Dims dims = level.boxes.dims;
    dims[3] = count;
    level.extras = {draft.filled(draft.tensor(Type::f32, dims)), coding};
    level.coding.centre_shift = draft.pick({0.F, -0.5F});
  }
  draw_prototypes(draft, op);
  op.suppression.max_candidates = std::min(op.suppression.max_candidates, 2000);  // Every pair is judged.
  draft.add(std::move(op));
}

}  // namespace saccade::hal::harness
