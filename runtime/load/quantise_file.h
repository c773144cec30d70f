// From a model's options to a checked INT8 .sac file: `saccade quantize`, and Python's.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "runtime/quant/quantise.h"

namespace saccade::load {

struct QuantiseJob {
  ModelOptions model;
  std::string output;
  std::string report;  ///< An HTML file to write too, unless it is empty.
  double max_loss = quant::QuantiseOptions().max_loss;
  bool random_weights = false;
  /// Called once the model has loaded, so that no camera waits for that. Empty where the file has scales.
  std::function<std::unique_ptr<FrameSource>()> open_calibration;
  ProgressCallback progress;
};

struct QuantisedFile {
  quant::QuantiseReport report;
  std::size_t bytes = 0;
};

/// Throws as `quant::quantise` does, and then has written nothing.
QuantisedFile quantise_file(const QuantiseJob& job);

nlohmann::ordered_json to_json(const QuantisedFile& file);

}  // namespace saccade::load
