// A detection head, lifted out of the graph: which values hold its numbers, and how they become boxes.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "runtime/graph/graph.h"

namespace saccade {

constexpr int kMaxClasses = 65536;

/// How to see a value as hal::HeadLevel's rows x columns x anchors x `count` numbers.
struct HeadTensor {
  enum class Layout {
    map,           ///< 1 x C x rows x columns; the channel is offset + anchor * anchor_step + number.
    numbers_last,  ///< [1 ...] x N x K: one row, N columns, one anchor; K's index is offset + number.
    numbers_first  ///< [1 ...] x K x N, likewise.
  };
  ValueId value = kNoValue;
  Layout layout = Layout::map;
  int offset = 0;
  int anchor_step = 0;
  int count = 0;
};

/// Caffe's PriorBox layer. It is kept as a rule, since its boxes depend on the input's size.
struct PriorBoxes {
  ValueId map = kNoValue;    ///< An image with the grid's rows and columns. It is among the graph's outputs.
  std::vector<float> sizes;  ///< Width and height of each prior of a cell, in pixels.
  std::array<float, 4> variances{0.1F, 0.1F, 0.1F, 0.1F};
  float offset = 0.5F;
  float step_x = 0, step_y = 0;           ///< 0 is the image's size over the grid's.
  int image_width = 0, image_height = 0;  ///< 0 is the input's.
  bool clip = false;
};

/// What an anchor has for its mask, keypoints or angle.
struct HeadExtras {
  HeadTensor numbers;
  hal::ExtraCoding coding;
};

struct HeadLevel {
  /// Where `coding`'s strides come from; `coding_of` applies it.
  enum class Strides {
    stated,  ///< As they stand in `coding`.
    grid,    ///< The input's size over the grid's.
    input,   ///< The input's size: the boxes are normalised.
  };
  hal::Coding coding;
  Strides strides = Strides::grid;
  int anchor_count = 1;        ///< For each cell.
  std::vector<float> anchors;  ///< Width and height of each, for the `grid_` codings.
  bool anchors_in_cells = false;
  HeadTensor boxes, scores;
  std::optional<HeadTensor> objectness, class_ids;
  std::vector<PriorBoxes> priors;    ///< For the `prior_` codings; their boxes follow one another.
  std::optional<HeadExtras> extras;  ///< On every level, or on none.
};

/// Every value that it names is among the graph's outputs.
struct Head {
  std::vector<HeadLevel> levels;
  int classes = 0;      ///< The background included.
  int background = -1;  ///< The class that is never reported, or -1.
  hal::Suppression suppression;
  std::optional<HeadTensor> prototypes;  ///< For masks: a map that covers the input.
};

bool has_extras(const Head& head, hal::ExtraCoding::Kind kind);
/// Leaves the boxes alone. Oriented ones are then upright.
void drop_extras(Head& head);

/// Rows, columns, anchors and numbers at the graph's present size.
std::array<std::int64_t, 4> dims_of(const Graph& graph, const HeadLevel& level, const HeadTensor& tensor);

/// hal::HeadLevel's `coding`, `anchors` and `priors` (dense; eight numbers each) at the graph's present size.
hal::Coding coding_of(const Graph& graph, const HeadLevel& level);
std::vector<float> anchors_of(const Graph& graph, const HeadLevel& level);
std::vector<float> priors_of(const Graph& graph, const HeadLevel& level);

/// Every place where the head names a value.
std::vector<ValueId*> value_slots(Head& head);
/// The values that it names, each once.
std::vector<ValueId> values_of(const Head& head);
/// Those whose numbers it reads, with repeats. It names the others only for their shapes.
std::vector<ValueId> values_read_by(const Head& head);

/// Throws InputError when the head does not fit the graph's shapes, so one that passes is safe to plan.
void check_head(const Graph& graph, const Head& head);

}  // namespace saccade
