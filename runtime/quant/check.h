// Compares changed forms of a model with its floating-point original, on frames held out from calibration.
#pragma once

#include <string>
#include <vector>

#include "runtime/engine/engine.h"
#include "runtime/quant/comparison.h"
#include "runtime/quant/coverage.h"
#include "runtime/quant/loss.h"

namespace saccade::quant {

/// Where the original runs, in FP32, and where its INT8 forms do.
struct Targets {
  engine::Target exact, int8;
  int threads = 1;  ///< For the quantiser's own work.
};

/// The chosen GPU where it can serve, and the CPU for the rest.
Targets open_targets(const hal::BackendChoice& choice);

class SelfCheck {
 public:
  /// Detections over this score are the evidence, and an estimate needs so many.
  static constexpr float kConfident = 0.25F;
  static constexpr int kMinDetections = 10;

  /// Runs `original`, unless it has no head.
  SelfCheck(Model original, Targets targets, const std::vector<Frame>& frames);

  int detections() const;
  std::vector<std::string> unseen_classes() const;

  /// What a form of the model finds in each frame, before NMS.
  using Candidates = std::vector<Detections>;
  /// With `graph` in place of the original's. None where there is no head.
  Candidates run(const Graph& graph) const { return run_first(graph, scenes_.size()); }

  /// The estimated loss in AP points.
  double loss(const Candidates& found) const;
  /// The same on only the few fullest frames: enough to rank layers.
  double rough_loss(const Graph& graph) const;
  /// For each of `layers`: its output's error in `graph`, as a share of that output's standard deviation.
  std::vector<double> errors(const Graph& graph, const Layers& layers) const;
  /// The few frames in which the confident detections differ most from the original's.
  std::vector<Comparison> most_different(const Candidates& found) const;

 private:
  struct Scene {
    Frame frame;
    Reference reference;
    std::vector<int> confident;  ///< The class of each confident detection.
  };

  Model with_graph(const Graph& graph) const;
  Candidates run_first(const Graph& graph, std::size_t scenes) const;

  Model original_;
  Targets targets_;
  float iou_ = 1;              ///< Of the model's NMS.
  std::vector<Scene> scenes_;  ///< The fullest first.
};

}  // namespace saccade::quant
