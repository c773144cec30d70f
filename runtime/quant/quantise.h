// From a floating-point model to an INT8 one. docs/quantisation.md explains the method.
#pragma once

#include "hal/device/backend.h"
#include "runtime/graph/model.h"
#include "runtime/image/frame_source.h"
#include "runtime/quant/findings.h"

namespace saccade::quant {

/// Whether any value is stored as INT8.
bool is_quantised(const Graph& graph);

/// Whether the model can run in INT8 without calibration: it is quantised, or its file gives the scales.
bool has_scales(const Model& model);

/// Whether the model simulates codes that are too wide for FP16 to hold.
bool needs_fp32(const Model& model);

struct QuantiseOptions {
  double max_loss = 1;     ///< In AP points.
  bool in_detail = false;  ///< Also find each layer's error, and the frames that differ most.
  ProgressCallback progress;
};

/// Quantises `model` and checks the result. `calibration` may be null where the file gives the scales. Throws
/// InputError where the frames cannot serve, and Error where the limit cannot be met; `model` is then
/// unchanged.
QuantiseReport quantise(Model& model, const hal::BackendChoice& machine, FrameSource* calibration,
                        const QuantiseOptions& options = {});

/// Quantises a loaded model if `model.options.precision`, `calibration` (which may be null) and its file's
/// scales call for it and `backend` has INT8, and logs what it did. Throws InputError for `int8` with nothing
/// to calibrate on. A model that is quantised already, or has no weights, is left as it is.
void apply_precision(Model& model, hal::Backend& backend, FrameSource* calibration,
                     const ProgressCallback& progress = {});

/// For timing random weights: calibrates on `noise_image` and checks nothing. A model without weights gets
/// the same INT8 layers and values, with null codes.
QuantiseReport quantise_on_noise(Model& model, hal::Backend& backend);

}  // namespace saccade::quant
