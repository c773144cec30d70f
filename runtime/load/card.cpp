#include "runtime/load/card.h"

#include <fmt/core.h>
#include <yaml-cpp/yaml.h>

#include <cmath>
#include <functional>
#include <map>
#include <set>
#include <sstream>

#include "base/files.h"
#include "runtime/engine/target.h"
#include "runtime/formats/common/model_files.h"
#include "runtime/load/labels.h"
#include "runtime/load/model_options.h"

namespace saccade {
namespace {

constexpr std::int64_t kMaxCardBytes = 1 << 20;
/// With aliases a small file can repeat a long value many times, so both are limited.
constexpr std::size_t kMaxValueBytes = 4096;
constexpr std::size_t kMaxListItems = kMaxClasses;

[[noreturn]] void refuse(const YAML::Node& node, const std::string& cause) {
  throw InputError(fmt::format("line {}: {}", node.Mark().line + 1, cause));
}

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

YAML::Node load_map(const std::string& text) {
  YAML::Node root = load_yaml(text);
  if (!root.IsMap()) throw InputError("it should hold YAML lines of `key: value`");
  return root;
}

std::string text_of(const YAML::Node& node) {
  if (!node.IsScalar()) refuse(node, "one value should be here");
  if (node.Scalar().size() > kMaxValueBytes)
    refuse(node, fmt::format("a value is over the limit of {} bytes", kMaxValueBytes));
  return node.Scalar();
}

/// A list, or one value with commas as on the command line.
std::vector<std::string> texts_of(const YAML::Node& node) {
  std::vector<std::string> texts;
  if (node.IsSequence()) {
    if (node.size() > kMaxListItems)
      refuse(node, fmt::format("a list is over the limit of {} values", kMaxListItems));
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
    if (!number) refuse(node, fmt::format("'{}' is not a number", text));
    numbers.push_back(*number);
  }
  return numbers;
}

float number_of(const YAML::Node& node) {
  const std::vector<float> numbers = numbers_of(node);
  if (numbers.size() != 1) refuse(node, "one number should be here");
  return numbers[0];
}

int integer_of(const YAML::Node& node) {
  const float number = number_of(node);
  if (number != std::floor(number)) refuse(node, "a whole number should be here");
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
    if (id < 0 || id >= kMaxClasses) refuse(entry.first, fmt::format("{} is not a class number", id));
    while (static_cast<int>(names.size()) <= id) names.push_back(std::to_string(names.size()));
    names[id] = label_of(entry.second);
  }
  return names;
}

/// The same settings as a .prototxt would hold, so that one reader serves both.
caffe::Message message_of(const YAML::Node& node) {
  if (!node.IsMap()) refuse(node, "lines of `key: value` should be here");
  caffe::Message message;
  for (const auto& entry : node) {
    for (const std::string& value : texts_of(entry.second)) {
      if (message.fields.size() >= kMaxNodes) refuse(entry.first, "this list is too long");
      message.fields.push_back({text_of(entry.first), entry.first.Mark().line + 1, value});
    }
  }
  return message;
}

using Readers = std::map<std::string, std::function<void(const YAML::Node&)>>;

template <class Field, class Parse>
std::function<void(const YAML::Node&)> into(Field& field, Parse* parse) {
  return [&field, parse](const YAML::Node& node) { field = parse(node); };
}

Readers readers_for(Card& card) {
  ModelOptions& options = card.options;
  const auto for_people = [](const YAML::Node& node) { text_of(node); };
  const auto labels = [&card](const YAML::Node& node) {
    if (node.IsScalar()) {
      card.options.labels = node.Scalar();
    } else {
      card.labels = names_of(node);
    }
  };
  return {{"path", into(options.model, text_of)},
          {"weights", into(options.weights, text_of)},
          {"labels", labels},
          {"precision", into(options.precision, text_of)},
          {"backend", into(options.backend, text_of)},
          {"as-sm", into(options.as_sm, integer_of)},
          {"gpu", into(options.gpu, integer_of)},
          {"threads", into(options.threads, integer_of)},
          {"batch", into(options.batch, integer_of)},
          {"size", into(options.size, text_of)},
          {"score", into(options.score, number_of)},
          {"iou", into(options.iou, number_of)},
          {"classes", into(options.classes, texts_of)},
          {"mean", into(options.mean, numbers_of)},
          {"scale", into(options.scale, numbers_of)},
          {"channels", into(options.channels, text_of)},
          {"resize", into(options.resize, text_of)},
          {"fill", into(card.fill, number_of)},
          {"head", into(card.head, text_of)},
          {"anchors", into(card.anchors, numbers_of)},
          {"net_quantization_param", into(card.quantisation, message_of)},
          {"description", for_people},
          {"licence", for_people},
          {"license", for_people},
          {"source", for_people}};
}

Card parse_card(const std::string& text) {
  Card card;
  const Readers readers = readers_for(card);
  std::set<std::string> seen;
  for (const auto& entry : load_map(text)) {
    const std::string key = text_of(entry.first);
    if (readers.count(key) == 0) {
      std::string keys;
      for (const auto& [known, reader] : readers) keys += (keys.empty() ? "" : ", ") + known;
      refuse(entry.first, fmt::format("a model card has no key '{:.60}'. Its keys are: {}", key, keys));
    }
    if (!seen.insert(key).second) refuse(entry.first, fmt::format("'{}' is given twice", key));
    if (entry.second.IsNull()) refuse(entry.first, fmt::format("'{}' has no value", key));
    readers.at(key)(entry.second);
    in_file(fmt::format("line {}", entry.first.Mark().line + 1), [&] {
      check_option_values(card);
      backend_request(card.options);
    });
  }
  if (card.options.model.empty()) throw InputError("a model card needs `path:`, the model's own file");
  return card;
}

template <class Container>
void fall_back(Container& field, const Container& other) {
  if (field.empty()) field = other;
}

template <class Value>
void fall_back(std::optional<Value>& field, const std::optional<Value>& other) {
  if (!field) field = other;
}

}  // namespace

Card read_card(const std::string& path) {
  const std::string text = read_text(path, kMaxCardBytes);
  Card card = in_file(path, [&] { return parse_card(text); });
  ModelOptions& options = card.options;
  options.model = beside(path, options.model);
  options.weights = beside(path, options.weights);
  if (!is_built_in_labels(options.labels)) options.labels = beside(path, options.labels);
  return card;
}

ModelOptions over(ModelOptions options, const ModelOptions& card) {
  using O = ModelOptions;
  const auto merge = [&](auto... fields) { (fall_back(options.*fields, card.*fields), ...); };
  merge(&O::weights, &O::labels, &O::precision, &O::backend, &O::as_sm, &O::gpu, &O::threads, &O::batch,
        &O::size, &O::score, &O::iou, &O::classes, &O::mean, &O::scale, &O::channels, &O::resize);
  options.model = card.model;
  return options;
}

std::vector<std::string> read_yaml_names(const std::string& path) {
  const std::string text = read_text(path, kMaxCardBytes);
  return in_file(path, [&] {
    const YAML::Node root = load_map(text);
    if (!root["names"]) throw InputError("it has no `names:`");
    return names_of(root["names"]);
  });
}

std::vector<std::string> parse_yaml_names(const std::string& text) {
  if (text.size() > kMaxCardBytes)
    throw InputError(fmt::format("it is over the limit of {} bytes", kMaxCardBytes));
  return names_of(load_yaml(text));
}

}  // namespace saccade
