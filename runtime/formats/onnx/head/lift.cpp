#include "runtime/formats/onnx/head/lift.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "hal/portable/oriented.h"
#include "runtime/quant/published.h"

namespace saccade::onnx {
namespace {

using hal::BoxCoding;

/// Where one row's numbers start.
struct Origins {
  Cell box, first_class;
  std::optional<Cell> objectness;
  int box_numbers;
};

std::optional<Origins> origins_of(Probe& probe, const Prediction& p, std::int64_t row) {
  std::vector<Cell> box = probe.reads(p.boxes, row, 0, 4);
  if (p.extras)  // An oriented box reads its angle too.
    for (const Cell& cell : probe.reads(p.scores, row, p.extras->first))
      box.erase(std::remove(box.begin(), box.end(), cell), box.end());
  std::vector<Cell> score = probe.reads(p.scores, row, p.first_class);
  if (box.empty() || box.size() % 4 != 0 || score.empty() || score.size() > 2) return {};
  Origins origins{box[0], score.back(), {}, static_cast<int>(box.size())};
  if (score.size() == 2) {  // The graph has multiplied by the objectness, which is what every class reads.
    const std::vector<Cell> last = probe.reads(p.scores, row, p.last_class());
    if (std::count(last.begin(), last.end(), score[0]) == 0) std::swap(score[0], score[1]);
    origins.objectness = score[0];
    origins.first_class = score[1];
  } else if (p.objectness) {
    const std::vector<Cell> cells = probe.reads(p.scores, row, p.first_class - 1);
    if (!cells.empty()) origins.objectness = cells[0];
  }
  return origins;
}

/// A guess from the first two anchors, for `Lifter` to check.
std::optional<HeadLevel> lay_out(Probe& probe, const Prediction& p, const Grid& grid) {
  const auto first = origins_of(probe, p, grid.table_rows[0][0]);
  const auto second = grid.table_rows.size() > 1 ? origins_of(probe, p, grid.table_rows[1][0]) : first;
  if (!first || !second || first->objectness.has_value() != second->objectness.has_value()) return {};
  HeadLevel level;
  level.anchor_count = static_cast<int>(grid.table_rows.size());
  bool fits = true;
  const auto tensor = [&](const Cell& one, const Cell& next, int count) {
    const std::optional<HeadTensor> found = tensor_at(probe.graph(), grid, one, next, count);
    fits = fits && found;
    return found.value_or(HeadTensor());
  };
  level.boxes = tensor(first->box, second->box, first->box_numbers);
  level.scores = tensor(first->first_class, second->first_class, p.classes());
  level.coding.bins = first->box_numbers / 4;
  level.coding.scores = hal::ScoreFunction::logistic;
  if (first->objectness) {
    level.objectness = tensor(*first->objectness, *second->objectness, 1);
    level.coding.objectness = hal::ScoreFunction::logistic;
  }
  return fits ? std::optional(level) : std::nullopt;
}

/// Finds the coding of one level.
class Lifter {
 public:
  Lifter(Probe& probe, const Prediction& prediction, const Grid& grid)
      : probe_(probe), p_(prediction), grid_(grid), rounded_(quant::publishes_scales(probe.graph())) {}

  std::optional<HeadLevel> lift() {
    std::optional<HeadLevel> level = lay_out(probe_, p_, grid_);
    if (!level || !everywhere(*level, &Lifter::scores_match)) return {};
    if (!p_.form) return everywhere(*level, &Lifter::is_copied) ? level : std::nullopt;
    for (HeadLevel strided : {with_whole_strides(probe_.graph(), *level), *level}) {
      if (p_.extras) strided.extras = lift_extras(probe_, *p_.extras, grid_, strided);
      if (p_.extras && !strided.extras) continue;
      for (const HeadLevel& coded : with_codings(strided))
        if (everywhere(coded, &Lifter::box_matches)) return coded;
    }
    return {};
  }

 private:
  bool everywhere(const HeadLevel& level, bool (Lifter::*holds)(const HeadLevel&, hal::Anchor)) {
    const std::vector<hal::Anchor> samples = grid_.samples();
    return std::all_of(samples.begin(), samples.end(),
                       [&](hal::Anchor at) { return (this->*holds)(level, at); });
  }

  /// With zeros in the map a box has its anchor's size; with extremes it has moved as far as it can.
  std::vector<HeadLevel> with_codings(const HeadLevel& level) {
    HeadLevel distances = level;
    distances.coding.boxes = BoxCoding::distances;
    if (level.coding.bins > 1) return {distances};

    HeadLevel plain = level;
    plain.coding.boxes = BoxCoding::grid_exp;
    for (int slot = 0; slot < level.anchor_count; ++slot) {
      const hal::Corners box = box_of(probe_, p_, grid_.table_row({0, 0, slot}), uniform(0));
      plain.anchors.insert(plain.anchors.end(), {box.x2 - box.x1, box.y2 - box.y1});
    }
    const auto middle = [&](float x) {
      const auto moved = [&](const Cell& cell) { return cell.channel == level.boxes.offset ? x : 0; };
      const hal::Corners box = box_of(probe_, p_, grid_.table_row({0, 0, 0}), moved);
      return (box.x1 + box.x2) / 2;
    };
    HeadLevel logistic = plain;
    logistic.coding.box_logits = true;
    logistic.coding.xy_scale =
        std::round(1000 * (middle(30) - middle(-30)) / coding_of(probe_.graph(), level).stride_x) / 1000;
    HeadLevel square = logistic;
    square.coding.boxes = BoxCoding::grid_square;
    return {distances, square, logistic, plain};
  }

  bool scores_match(const HeadLevel& level, hal::Anchor anchor) {
    const auto actual = [&](int column) {
      const float number = probe_.number(p_.scores, grid_.table_row(anchor), column, noise);
      return p_.logits ? hal::sigmoid(number) : number;
    };
    const float factor = p_.objectness ? actual(p_.first_class - 1) : 1;
    const float objectness = level.objectness ? hal::sigmoid(numbers_of(*level.objectness, anchor)[0]) : 1;
    const std::vector<float> numbers = numbers_of(level.scores, anchor);
    for (int i = 0; i < p_.classes(); ++i)
      if (!(std::abs(objectness * hal::sigmoid(numbers[i]) - factor * actual(p_.first_class + i)) < 1e-4F))
        return false;
    return true;
  }

  bool is_copied(const HeadLevel& level, hal::Anchor anchor) {
    const std::vector<float> numbers = numbers_of(level.boxes, anchor);
    for (int i = 0; i < 4; ++i) {
      const float expected = p_.box_sigmoids ? hal::sigmoid(numbers[i]) : numbers[i];
      if (!(std::abs(probe_.number(p_.boxes, grid_.table_row(anchor), i, noise) - expected) < 1e-6F))
        return false;
    }
    return numbers.size() == 4;
  }

  bool box_matches(const HeadLevel& level, hal::Anchor anchor) {
    const std::vector<float> numbers = numbers_of(level.boxes, anchor);
    hal::Level bound{};
    bound.coding = coding_of(probe_.graph(), level);
    bound.boxes = {numbers.data(), 0, 0, 0, 0, 1};
    bound.anchor_sizes = level.anchors.data();
    float t[4];
    for (int side = 0; side < 4; ++side) t[side] = hal::box_number(bound, 0, anchor, side);
    hal::Corners ours = hal::decode_box(bound, 0, anchor, t);
    if (level.extras && level.extras->coding.kind == hal::ExtraCoding::Kind::angle) {
      const hal::ExtraLevel angles{bound, level.extras->coding};
      const float number = numbers_of(level.extras->numbers, anchor)[0];
      const hal::TurnedBox turned =
          hal::decode_turned({&angles, anchor, &number}, {ours.x1, ours.y1, ours.x2, ours.y2});
      ours = hal::centred(turned.x, turned.y, turned.width, turned.height);
    }
    const hal::Corners theirs = box_of(probe_, p_, grid_.table_row(anchor), noise);
    const auto close = [&](float a, float b) { return same_coordinate(a, b, bound.coding, rounded_); };
    return close(ours.x1, theirs.x1) && close(ours.y1, theirs.y1) && close(ours.x2, theirs.x2) &&
           close(ours.y2, theirs.y2);
  }

  Probe& probe_;
  const Prediction& p_;
  const Grid& grid_;
  bool rounded_;
};

}  // namespace

std::vector<HeadLevel> lift(Probe& probe, const Prediction& prediction) try {
  if (prediction.softmax) return {};
  std::vector<HeadLevel> levels;
  for (const Grid& grid : find_grids(probe, prediction.scores, prediction.last_class())) {
    std::optional<HeadLevel> level = Lifter(probe, prediction, grid).lift();
    if (!level) return {};
    levels.push_back(std::move(*level));
  }
  return levels;
} catch (const Evaluator::TooCostly&) {
  return {};
}

}  // namespace saccade::onnx
