// What the quantiser did to a model and what its self-check found.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "runtime/quant/comparison.h"

namespace saccade::quant {

struct QuantiseReport {
  struct Layer {
    enum class Form {
      int8,
      binary,
      kept,      ///< In floating point, since it was harmful.
      floating,  ///< By the file's wish, or since it cannot read INT8.
    };
    std::string name;
    std::int64_t multiplies = 0;
    Form form = Form::floating;
    std::optional<double> error;  ///< Of its output, as a share of that output's standard deviation.
    std::optional<double> harm;   ///< The estimated loss with only this layer in INT8.
  };

  std::string model;
  std::string method;         ///< As "calibrated on 48 frames".
  std::vector<Layer> layers;  ///< Every convolution, in order.
  double int8_share = 0;      ///< Of all multiplies, leaving out 1-bit ones.
  int checked_frames = 0;
  int detections = 0;          ///< The float model's confident ones, on those frames.
  std::optional<double> loss;  ///< Estimated, in AP points. Empty where the model is not verified.
  std::string why_not_verified;
  std::vector<std::string> unseen_classes;
  std::vector<Comparison> most_different;  ///< The worst first.
  std::vector<std::string> labels;         ///< Of their boxes.

  std::vector<std::string> kept_layers() const;
};

/// One line: the estimated loss, or "not verified" and why.
std::string verdict_of(const QuantiseReport& report);
/// What that means for whoever will run the model, in a sentence or two.
std::string advice_of(const QuantiseReport& report);
/// Titles and their values.
std::vector<std::pair<const char*, std::string>> summary_of(const QuantiseReport& report);
std::string to_text(const QuantiseReport& report);

}  // namespace saccade::quant
