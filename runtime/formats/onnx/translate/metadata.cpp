#include "runtime/formats/onnx/translate/metadata.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "base/log.h"
#include "runtime/formats/common/yaml_values.h"

namespace saccade::onnx {
namespace {

std::pair<int, int> size_of(const std::string& text) {
  const std::vector<float> sides = formats::numbers_of(parse_yaml(text.substr(0, 256)));
  const auto is_side = [](float side) { return side >= 1 && side == std::floor(side); };
  if (sides.empty() || !std::all_of(sides.begin(), sides.end(), is_side))
    throw std::invalid_argument("not a size");
  return {static_cast<int>(sides.front()), static_cast<int>(sides.back())};
}

/// Python's lists and dictionaries are YAML but for their single quotes, between which YAML knows no escapes.
/// Between double quotes it knows all that `repr` writes.
std::string with_double_quotes(const std::string& text) {
  std::string result;
  char quote = 0, last_mark = ',';
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i], next = text[i + 1];
    if (quote == 0) {
      if ((c == '\'' || c == '"') && std::strchr("{[,:", last_mark) != nullptr) quote = c;
      if (c != ' ') last_mark = c;
      result += quote != 0 ? '"' : c;
    } else if (quote == '\'' && next == '\'' && (c == '\\' || c == '\'')) {  // Python's way, and YAML's
      result += text[++i];
    } else if (c == '\\') {
      result += text.substr(i++, 2);
    } else if (c == quote) {
      result += '"';
      quote = 0;
    } else {
      result += c == '"' ? "\\\"" : std::string(1, c);
    }
  }
  return result;
}

/// From JSON, or a Python dictionary, list or tuple.
std::vector<std::string> names_in(std::string text) {
  if (text.size() > kMaxYamlBytes) throw std::length_error("too long");
  if (text.size() > 1 && text.front() == '(' && text.back() == ')')
    text = "[" + text.substr(1, text.size() - 2) + "]";
  // JSON spells an emoji as a surrogate pair, which YAML forbids.
  const auto json = nlohmann::json::parse(text, nullptr, false);
  const bool is_flat_json =
      json.is_structured() &&
      std::all_of(json.begin(), json.end(), [](const nlohmann::json& name) { return name.is_primitive(); });
  return formats::parse_yaml_names(is_flat_json ? json.dump() : with_double_quotes(text));
}

}  // namespace

Metadata read_metadata(const File& file) {
  Metadata metadata;
  const auto read = [&](const char* key, auto& field, auto convert) {
    const auto found = file.metadata.find(key);
    if (found == file.metadata.end()) return;
    try {
      field = convert(found->second);
    } catch (const std::exception&) {
      log::warn("{}: its metadata's '{}' is malformed, and is ignored", file.path, key);
    }
  };
  read("names", metadata.labels, names_in);
  read("imgsz", metadata.height_and_width, size_of);
  if (file.metadata.count("task") != 0) metadata.task = file.metadata.at("task");
  return metadata;
}

}  // namespace saccade::onnx
