#include "runtime/formats/common/yaml_values.h"

#include <fmt/core.h>

#include <cmath>
#include <sstream>

#include "base/files.h"
#include "base/input_file.h"
#include "runtime/graph/head.h"

namespace saccade::formats {
namespace {

using Kind = YamlNode::Kind;

constexpr std::size_t kMaxValueBytes = 4096;
constexpr std::size_t kMaxListItems = kMaxClasses;

int class_number_of(const YamlNode& member) {
  const std::optional<double> id = parse_number(member.name);
  if (!id || *id < 0 || *id >= kMaxClasses || *id != std::floor(*id))
    throw YamlError(member.line, fmt::format("'{:.60}' is not a class number", member.name));
  return static_cast<int>(*id);
}

}  // namespace

YamlNode load_map(const std::string& text) {
  YamlNode root = parse_yaml(text);
  if (root.kind != Kind::map) throw InputError("it should hold YAML lines of `key: value`");
  return root;
}

std::string text_of(const YamlNode& node) {
  if (node.kind != Kind::scalar) throw YamlError(node.line, "one value should be here");
  if (node.text.size() > kMaxValueBytes)
    throw YamlError(node.line, fmt::format("a value is over the limit of {} bytes", kMaxValueBytes));
  return node.text;
}

std::vector<std::string> texts_of(const YamlNode& node) {
  std::vector<std::string> texts;
  if (node.kind == Kind::list) {
    if (node.children.size() > kMaxListItems)
      throw YamlError(node.line, fmt::format("a list is over the limit of {} values", kMaxListItems));
    for (const YamlNode& item : node.children) texts.push_back(text_of(item));
    return texts;
  }
  std::istringstream list(text_of(node));
  for (std::string item; std::getline(list >> std::ws, item, ',');) texts.emplace_back(trimmed(item));
  return texts;
}

std::vector<float> numbers_of(const YamlNode& node) {
  std::vector<float> numbers;
  for (const std::string& text : texts_of(node)) {
    const std::optional<float> number = parse_fraction(text);
    if (!number) throw YamlError(node.line, fmt::format("'{}' is not a number", text));
    numbers.push_back(*number);
  }
  return numbers;
}

float number_of(const YamlNode& node) {
  const std::vector<float> numbers = numbers_of(node);
  if (numbers.size() != 1) throw YamlError(node.line, "one number should be here");
  return numbers[0];
}

std::vector<std::string> names_of(const YamlNode& node) {
  if (node.kind != Kind::map && (node.kind != Kind::list || node.children.size() > kMaxListItems))
    return texts_of(node);
  std::vector<std::string> names;
  for (const YamlNode& item : node.children) {
    const std::size_t id = node.kind == Kind::map ? class_number_of(item) : names.size();
    while (names.size() <= id) names.push_back(std::to_string(names.size()));
    // To YAML, a class that is called null or Null is no value at all.
    names[id] = item.kind == Kind::null ? "null" : text_of(item);
  }
  return names;
}

std::vector<std::string> read_yaml_names(const std::string& path) {
  const std::string text = read_text(path, kMaxYamlBytes);
  return in_file(path, [&] {
    for (const YamlNode& member : load_map(text).children)
      if (member.name == "names") return names_of(member);
    throw InputError("it has no `names:`");
  });
}

std::vector<std::string> parse_yaml_names(const std::string& text) { return names_of(parse_yaml(text)); }

}  // namespace saccade::formats
