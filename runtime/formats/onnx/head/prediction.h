// What a tail's tables hold: boxes in some form, and scores.
#pragma once

#include <optional>
#include <string>

#include "hal/portable/decode.h"
#include "runtime/formats/onnx/head/extras.h"
#include "runtime/graph/head.h"

namespace saccade::onnx {

/// Thrown with the sentence that `detect` refuses with.
struct NoHead {
  std::string why;
};

struct Prediction {
  /// A box is the first four columns. The two may be one table.
  Table boxes, scores;
  /// `centre_size`, `corners_xy` or `corners_yx`. None where the columns are a map's own numbers, or their
  /// sigmoids.
  std::optional<hal::BoxCoding> form;
  bool box_sigmoids = false;
  bool normalised = false;
  bool objectness = false;  ///< In the column before the classes.
  int first_class = 0;
  bool logits = false;                 ///< The scores are a map's own numbers.
  bool softmax = false;                ///< The classes sum to 1, so the first is the background.
  int extra_count = 0;                 ///< The columns after the scores.
  std::optional<ExtraColumns> extras;  ///< What those are, once `explain_extras` has found out.

  int classes() const { return static_cast<int>(scores.columns) - first_class - extra_count; }
  int last_class() const { return first_class + classes() - 1; }
};

/// None unless each row's box lies over the cell that it reads, and its scores are probabilities or logits.
std::optional<Prediction> examine(Probe& probe, const Table& boxes, const Table& scores);

/// Sets `extras` where those columns turn the box, weigh a map among `outputs`, or are points by their cell.
bool explain_extras(Probe& probe, Prediction& prediction, const std::vector<ValueId>& outputs);

/// In network pixels, for a prediction that has a `form`.
hal::Corners box_of(Probe& probe, const Prediction& prediction, std::int64_t row, const Filling& filling);

/// The level that reads the tables as the graph computes them. It may append a Reshape to the graph.
HeadLevel table_level(Graph& graph, const Prediction& prediction);

}  // namespace saccade::onnx
