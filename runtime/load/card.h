// Model cards: YAML that names a model's files and holds its options. docs/cards.md lists the keys.
#pragma once

#include <string>
#include <vector>

#include "runtime/formats/caffe/prototxt.h"
#include "saccade/detector.h"

namespace saccade::load {

struct Card {
  std::string path;                 ///< Its own.
  ModelOptions options;             ///< Its paths start at the card's folder.
  std::vector<std::string> labels;  ///< When they are listed in the card itself.
  std::vector<float> anchors;       ///< Widths and heights, level after level.
  std::string head;                 ///< How to read outputs that are not recognised.
  std::optional<float> fill;
  std::optional<caffe::Message> quantisation;  ///< caffe-jacinto's `net_quantization_param`.
};

Card read_card(const std::string& path);

}  // namespace saccade::load
