// Reading the YAML of cards, data sets and ONNX metadata. Errors are InputErrors that name the line.
#pragma once

#include <yaml-cpp/yaml.h>

#include <cstdint>
#include <string>
#include <vector>

namespace saccade::formats {

constexpr std::int64_t kMaxYamlBytes = 1 << 20;

[[noreturn]] void refuse_at(const YAML::Node& node, const std::string& cause);

YAML::Node load_map(const std::string& text);
std::string text_of(const YAML::Node& node);
/// A list, or one value with commas as on the command line.
std::vector<std::string> texts_of(const YAML::Node& node);
std::vector<float> numbers_of(const YAML::Node& node);
float number_of(const YAML::Node& node);
int integer_of(const YAML::Node& node);
std::vector<std::string> names_of(const YAML::Node& node);

/// The `names` of an Ultralytics data set's YAML: a list, or a map from class numbers.
std::vector<std::string> read_yaml_names(const std::string& path);
/// Such a list or map on its own. Its errors name the line.
std::vector<std::string> parse_yaml_names(const std::string& text);

}  // namespace saccade::formats
