#include "runtime/load/card.h"

#include <fmt/core.h>

#include <functional>
#include <map>
#include <set>

#include "base/files.h"
#include "base/join.h"
#include "runtime/formats/common/model_files.h"
#include "runtime/formats/common/yaml_values.h"
#include "runtime/load/option_table.h"

namespace saccade::load {
namespace {

/// The same settings as a .prototxt would hold, so that one reader serves both.
caffe::Message message_of(const YamlNode& node) {
  if (node.kind != YamlNode::Kind::map) throw YamlError(node.line, "lines of `key: value` should be here");
  caffe::Message message;
  for (const YamlNode& member : node.children) {
    for (const std::string& value : formats::texts_of(member)) {
      if (message.fields.size() >= kMaxNodes) throw YamlError(member.line, "this list is too long");
      message.fields.push_back({member.name, member.line, value});
    }
  }
  return message;
}

float fill_of(const YamlNode& node) {
  const float fill = formats::number_of(node);
  if (fill < 0 || fill > 255)
    throw YamlError(node.line, fmt::format("fill should be a number from 0 to 255, not '{}'", node.text));
  return fill;
}

void read_option(const Option& option, const YamlNode& node, const std::string& card_path,
                 ModelOptions& options) {
  std::vector<std::string> texts;
  if (const auto* file = std::get_if<rule::File>(&option.rule)) {
    const std::string text = formats::text_of(node);
    // The model must be a file: a catalogue name is itself a card.
    const bool is_name = file->is_name != nullptr && !option.names_the_model() && file->is_name(text);
    texts = {is_name ? text : formats::beside(card_path, text)};
  } else {
    texts = formats::texts_of(node);
  }
  in_file(fmt::format("line {}", node.line), [&] { option.set(texts, options); });
}

using Readers = std::map<std::string, std::function<void(const YamlNode&)>>;

Readers readers_for(Card& card, const std::string& path) {
  const auto for_people = [](const YamlNode& node) { formats::text_of(node); };
  Readers readers{
      {"fill", [&](const YamlNode& node) { card.fill = fill_of(node); }},
      {"head", [&](const YamlNode& node) { card.head = formats::text_of(node); }},
      {"anchors", [&](const YamlNode& node) { card.anchors = formats::numbers_of(node); }},
      {"net_quantization_param", [&](const YamlNode& node) { card.quantisation = message_of(node); }},
      {"description", for_people},
      {"licence", for_people},
      {"license", for_people},
      {"source", for_people}};
  for (const Option& option : option_table()) {
    readers[option.key()] = [&](const YamlNode& node) {
      if (node.name == "labels" && node.kind != YamlNode::Kind::scalar)
        card.labels = formats::names_of(node);
      else
        read_option(option, node, path, card.options);
    };
  }
  return readers;
}

Card parse_card(const std::string& text, const std::string& path) {
  Card card{path};
  const Readers readers = readers_for(card, path);
  std::set<std::string> seen;
  for (const YamlNode& member : formats::load_map(text).children) {
    const std::string& key = member.name;
    if (readers.count(key) == 0) {
      std::vector<std::string> keys;
      for (const auto& reader : readers) keys.push_back(reader.first);
      throw YamlError(member.line,
                      fmt::format("a model card has no key '{:.60}'. Its keys are: {}", key, join(keys)));
    }
    if (!seen.insert(key).second) throw YamlError(member.line, fmt::format("'{}' is given twice", key));
    if (member.kind == YamlNode::Kind::null)
      throw YamlError(member.line, fmt::format("'{}' has no value", key));
    readers.at(key)(member);
  }
  if (card.options.model.empty()) throw InputError("a model card needs `path:`, the model's own file");
  return card;
}

}  // namespace

Card read_card(const std::string& path) {
  const std::string text = read_text(path, kMaxYamlBytes);
  return in_file(path, [&] { return parse_card(text, path); });
}

}  // namespace saccade::load
