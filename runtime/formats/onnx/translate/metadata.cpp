#include "runtime/formats/onnx/translate/metadata.h"

#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <stdexcept>

#include "base/log.h"
#include "runtime/formats/common/yaml_values.h"

namespace saccade::onnx {
namespace {

std::pair<int, int> size_of(const std::string& text) {
  const YAML::Node node = YAML::Load(text.substr(0, 256));
  const auto sides = node.IsScalar() ? std::vector<int>{node.as<int>()} : node.as<std::vector<int>>();
  if (sides.empty() || *std::min_element(sides.begin(), sides.end()) < 1)
    throw std::invalid_argument("not a size");
  return {sides.front(), sides.back()};
}

}  // namespace

Metadata read_metadata(const File& file) {
  Metadata metadata;
  // Python's lists and dictionaries, and JSON's, are both YAML.
  const auto read = [&](const char* key, auto& field, auto convert) {
    const auto found = file.metadata.find(key);
    if (found == file.metadata.end()) return;
    try {
      field = convert(found->second);
    } catch (const std::exception&) {
      log::warn("{}: its metadata's '{}' is malformed, and is ignored", file.path, key);
    }
  };
  read("names", metadata.labels, formats::parse_yaml_names);
  read("imgsz", metadata.height_and_width, size_of);
  if (file.metadata.count("task") != 0) metadata.task = file.metadata.at("task");
  return metadata;
}

}  // namespace saccade::onnx
