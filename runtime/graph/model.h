// A model as loaded from any format: its graph, its head, and how to feed and read it. It knows no device.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "runtime/graph/graph.h"
#include "runtime/graph/head.h"
#include "saccade/detector.h"
#include "saccade/network.h"

namespace saccade {

/// hal::Preprocess without its view.
struct Preprocessing {
  hal::Preprocess::Fit fit = hal::Preprocess::Fit::stretch;
  bool bgr = false;
  float fill = 114;
  std::array<float, 3> mean{0, 0, 0};
  std::array<float, 3> scale{1, 1, 1};
};

/// What the file says about INT8. See also `Value::published` and `op::Conv::published_input_multiplier`.
struct QuantisationHints {
  bool weights_were_codes = false;  ///< As in a QDQ file, so that rounding should find those codes again.
  /// caffe-jacinto's `net_quantization_param`.
  bool quantise_weights = true, quantise_activations = true;
  int weight_bits = 8, activation_bits = 8;
  bool power_of_two_weights = false, power_of_two_activations = false;
  /// Empty where the file does not write them.
  std::optional<bool> offset_weights, offset_activations;
  std::optional<float> range_update_factor, range_expansion_factor;
  std::vector<std::string> float_layers;  ///< Names of nodes that the file keeps in float.
};

struct Model {
  std::string path;    ///< The file that holds the graph, for messages.
  std::string family;  ///< As "Darknet", "Caffe SSD" or "YOLOv8"; empty when not recognised.
  Graph graph;
  std::optional<Head> head;
  std::string
      why_no_head;  ///< A whole sentence for `detect` to refuse with, as "it is a classification ...".
  Preprocessing preprocessing;
  /// When set, the file does not say how to feed it: `load_model` warns so, unless the options do say.
  std::string preprocessing_doubt;
  std::vector<std::string> labels;  ///< After `load_model`, one for each class of the head.
  float score = 0.25F;              ///< The IoU threshold is in the head.
  std::vector<int> classes;         ///< The ids to report; empty for all.
  QuantisationHints hints;
  std::vector<std::string> lifted_layers;  ///< The file's layers that became the head, or no node at all.
  std::string verdict;                     ///< What the quantiser's self-check found, in words.
  std::string why_fixed_size;  ///< When set, `set_input_size` refuses with it: a constant holds the size.
  bool has_weights = true;     ///< False after `Weights::optional` found none: such a model cannot run.
  /// The height and width that the file gives a detector, which it is taken to have been trained at; zeros
  /// where it gives none. Any other size is refused if it would misplace boxes. Empty with no true boxes.
  std::optional<std::array<std::int64_t, 2>> own_size;
  /// The caller's options over the card's. Those about the model are already applied; the planner reads
  /// `precision`, `backend`, `as_sm`, `gpu`, `threads` and `batch` from here.
  ModelOptions options;
  /// When set, it turns the graph's outputs for so many samples into the file's. Never for detection.
  using Finish = std::function<std::vector<FloatTensor>(std::vector<FloatTensor> outputs, int samples)>;
  Finish finish;
};

/// Infers every shape again. Throws InputError, and leaves the model as it was, where the graph cannot
/// follow or boxes would be misplaced.
void set_input_size(Model& model, int width, int height);

/// The height and width of a graph whose first input is an image.
std::array<std::int64_t, 2> input_size(const Graph& graph);

/// Infers every shape, and checks the head against them. Throws InputError.
void check_shapes(Graph& graph, const std::optional<Head>& head);

/// Throws InputError where `graph`, which is the model's but perhaps at another size, would misplace boxes.
void refuse_misplaced_boxes(const Model& model, const Graph& graph);

}  // namespace saccade
