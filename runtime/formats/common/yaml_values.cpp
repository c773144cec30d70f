#include "runtime/formats/common/yaml_values.h"

#include <fmt/core.h>

#include <cmath>
#include <sstream>

#include "base/files.h"
#include "base/input_file.h"
#include "runtime/graph/head.h"

namespace saccade::formats {
namespace {

/// With aliases a small file can repeat a long value many times, so both are limited.
constexpr std::size_t kMaxValueBytes = 4096;
constexpr std::size_t kMaxListItems = kMaxClasses;

YAML::Node load_yaml(const std::string& text) {
  try {
    return YAML::Load(text);
  } catch (const YAML::Exception& error) {
    const auto has = [&](const char* part) { return text.find(part) != std::string::npos; };
    const char* hint = has("\n\t")       ? " (YAML is indented with spaces, not tabs)"
                       : has("\xC2\xA0") ? " (the file has a no-break space, which is no blank to YAML)"
                                         : "";
    // "bad file" is how yaml-cpp reports its own limit on nesting.
    throw InputError(fmt::format("line {}: {}{}", error.mark.line + 1,
                                 error.msg == "bad file" ? "it is nested too deeply" : error.msg, hint));
  }
}

}  // namespace

void refuse_at(const YAML::Node& node, const std::string& cause) {
  throw InputError(fmt::format("line {}: {}", node.Mark().line + 1, cause));
}

YAML::Node load_map(const std::string& text) {
  YAML::Node root = load_yaml(text);
  if (!root.IsMap()) throw InputError("it should hold YAML lines of `key: value`");
  return root;
}

std::string text_of(const YAML::Node& node) {
  if (!node.IsScalar()) refuse_at(node, "one value should be here");
  if (node.Scalar().size() > kMaxValueBytes)
    refuse_at(node, fmt::format("a value is over the limit of {} bytes", kMaxValueBytes));
  return node.Scalar();
}

std::vector<std::string> texts_of(const YAML::Node& node) {
  std::vector<std::string> texts;
  if (node.IsSequence()) {
    if (node.size() > kMaxListItems)
      refuse_at(node, fmt::format("a list is over the limit of {} values", kMaxListItems));
    for (const YAML::Node& item : node) texts.push_back(text_of(item));
    return texts;
  }
  std::istringstream list(text_of(node));
  for (std::string item; std::getline(list >> std::ws, item, ',');) texts.emplace_back(trimmed(item));
  return texts;
}

std::vector<float> numbers_of(const YAML::Node& node) {
  std::vector<float> numbers;
  for (const std::string& text : texts_of(node)) {
    const std::optional<float> number = parse_fraction(text);
    if (!number) refuse_at(node, fmt::format("'{}' is not a number", text));
    numbers.push_back(*number);
  }
  return numbers;
}

float number_of(const YAML::Node& node) {
  const std::vector<float> numbers = numbers_of(node);
  if (numbers.size() != 1) refuse_at(node, "one number should be here");
  return numbers[0];
}

int integer_of(const YAML::Node& node) {
  const float number = number_of(node);
  if (number != std::floor(number)) refuse_at(node, "a whole number should be here");
  return static_cast<int>(number);
}

std::vector<std::string> names_of(const YAML::Node& node) {
  // To YAML, a class that is called null or Null is no value at all.
  const auto label_of = [](const YAML::Node& item) { return item.IsNull() ? "null" : text_of(item); };
  if (!node.IsMap() && (!node.IsSequence() || node.size() > kMaxListItems)) return texts_of(node);
  std::vector<std::string> names;
  if (node.IsSequence()) {
    for (const YAML::Node& item : node) names.push_back(label_of(item));
    return names;
  }
  for (const auto& entry : node) {
    const int id = integer_of(entry.first);
    if (id < 0 || id >= kMaxClasses) refuse_at(entry.first, fmt::format("{} is not a class number", id));
    while (static_cast<int>(names.size()) <= id) names.push_back(std::to_string(names.size()));
    names[id] = label_of(entry.second);
  }
  return names;
}

std::vector<std::string> read_yaml_names(const std::string& path) {
  const std::string text = read_text(path, kMaxYamlBytes);
  return in_file(path, [&] {
    const YAML::Node root = load_map(text);
    if (!root["names"]) throw InputError("it has no `names:`");
    return names_of(root["names"]);
  });
}

std::vector<std::string> parse_yaml_names(const std::string& text) {
  if (text.size() > kMaxYamlBytes)
    throw InputError(fmt::format("it is over the limit of {} bytes", kMaxYamlBytes));
  return names_of(load_yaml(text));
}

}  // namespace saccade::formats
