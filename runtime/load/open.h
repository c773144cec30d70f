// From a model's options to something that runs.
#pragma once

#include "runtime/engine/engine.h"
#include "runtime/image/frame_source.h"

namespace saccade::load {

/// What saccade's own programs can ask for beyond ModelOptions.
struct OpenOptions {
  /// Frames to quantise a floating-point model on. They are read while the model is opened.
  FrameSource* calibration = nullptr;
  ProgressCallback progress;
  bool random_weights = false;  ///< INT8 then calibrates on noise, unless there is `calibration`.
  bool or_classifier = false;   ///< A model that has no detection head may be a classifier.
  bool tune = false;
  bool require_gpu = false;
  /// How many frames will be ready at once, where the caller knows: one for each camera, say. Without a
  /// `batch` option the batch is this, or less where the machine gains nothing from more.
  int frames_at_once = 0;
  /// No frame may wait long for its shape to be planned. So a device that compiles slowly keeps the padding.
  bool has_watchdog = false;
};

/// Opens the backend that `model.options` ask for, and quantises `model` where they and `open` call for it.
engine::Target choose_target(Model& model, const OpenOptions& open = {});

/// `load_model`, with random weights if `open` asks for them.
Model load_to_run(const ModelOptions& options, const OpenOptions& open);

/// Chooses a target, quantises if asked, and plans.
engine::Engine open_engine(Model model, const OpenOptions& open = {}, engine::Options options = {});

}  // namespace saccade::load
