// The values in cards, data sets and ONNX metadata. Errors are YamlErrors, which name the line.
#pragma once

#include <string>
#include <vector>

#include "base/yaml.h"

namespace saccade::formats {

/// `parse_yaml` for a text that must be a map.
YamlNode load_map(const std::string& text);
std::string text_of(const YamlNode& node);
/// A list, or one value with commas as on the command line.
std::vector<std::string> texts_of(const YamlNode& node);
std::vector<float> numbers_of(const YamlNode& node);
float number_of(const YamlNode& node);
/// A list, or a map from class numbers.
std::vector<std::string> names_of(const YamlNode& node);

/// The `names` of an Ultralytics data set's YAML.
std::vector<std::string> read_yaml_names(const std::string& path);
/// Such a list or map on its own.
std::vector<std::string> parse_yaml_names(const std::string& text);

}  // namespace saccade::formats
