// From a model's options to the backend, precision and batch that it runs with.
#pragma once

#include <memory>

#include "hal/device/backend.h"
#include "runtime/graph/model.h"
#include "runtime/image/frame_source.h"
#include "runtime/plan/plan.h"

namespace saccade {

constexpr int kMaxBatch = 1024;

/// What saccade's own programs can ask for beyond ModelOptions.
struct OpenOptions {
  /// Frames to quantise a floating-point model on. They are read while the model is opened.
  FrameSource* calibration = nullptr;
  ProgressCallback progress;
  bool random_weights = false;  ///< INT8 then calibrates on noise, unless there is `calibration`.
  bool tune = false;
  bool require_gpu = false;
  /// How many frames will be ready at once, where the caller knows: one for each camera, say. Without a
  /// `batch` option the batch is this, or less where the machine gains nothing from more.
  int frames_at_once = 0;
};

struct Target {
  std::shared_ptr<hal::Backend> backend;
  bool int8 = true;  ///< False runs a quantised model in floating point.
  hal::CompileOptions compile;
};

/// Throws InputError for a name or a number that is not allowed.
hal::BackendRequest backend_request(const ModelOptions& options);

/// Opens the backend that `model.options` ask for, and quantises `model` where they and `open` call for it.
Target choose_target(Model& model, const OpenOptions& open = {});

/// `load_model`, with random weights if `open` asks for them.
Model load_to_run(const ModelOptions& options, const OpenOptions& open);

/// The target's precision, with the rest at its defaults.
PlanOptions plan_options(const Target& target);

/// Throws InputError for a model that was loaded without weights.
void require_weights(const Model& model);

}  // namespace saccade
