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
#include "runtime/formats/common/yaml_values.h"
#include "runtime/load/labels.h"
#include "runtime/load/model_options.h"

namespace saccade::load {
namespace {

/// The same settings as a .prototxt would hold, so that one reader serves both.
caffe::Message message_of(const YAML::Node& node) {
  if (!node.IsMap()) formats::refuse_at(node, "lines of `key: value` should be here");
  caffe::Message message;
  for (const auto& entry : node) {
    for (const std::string& value : formats::texts_of(entry.second)) {
      if (message.fields.size() >= kMaxNodes) formats::refuse_at(entry.first, "this list is too long");
      message.fields.push_back({formats::text_of(entry.first), entry.first.Mark().line + 1, value});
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
  const auto for_people = [](const YAML::Node& node) { formats::text_of(node); };
  const auto labels = [&card](const YAML::Node& node) {
    if (node.IsScalar()) {
      card.options.labels = node.Scalar();
    } else {
      card.labels = formats::names_of(node);
    }
  };
  return {{"path", into(options.model, formats::text_of)},
          {"weights", into(options.weights, formats::text_of)},
          {"labels", labels},
          {"precision", into(options.precision, formats::text_of)},
          {"backend", into(options.backend, formats::text_of)},
          {"as-sm", into(options.as_sm, formats::integer_of)},
          {"gpu", into(options.gpu, formats::integer_of)},
          {"threads", into(options.threads, formats::integer_of)},
          {"batch", into(options.batch, formats::integer_of)},
          {"size", into(options.size, formats::text_of)},
          {"score", into(options.score, formats::number_of)},
          {"iou", into(options.iou, formats::number_of)},
          {"classes", into(options.classes, formats::texts_of)},
          {"mean", into(options.mean, formats::numbers_of)},
          {"scale", into(options.scale, formats::numbers_of)},
          {"channels", into(options.channels, formats::text_of)},
          {"resize", into(options.resize, formats::text_of)},
          {"fill", into(card.fill, formats::number_of)},
          {"head", into(card.head, formats::text_of)},
          {"anchors", into(card.anchors, formats::numbers_of)},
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
  for (const auto& entry : formats::load_map(text)) {
    const std::string key = formats::text_of(entry.first);
    if (readers.count(key) == 0) {
      std::string keys;
      for (const auto& [known, reader] : readers) keys += (keys.empty() ? "" : ", ") + known;
      formats::refuse_at(entry.first,
                         fmt::format("a model card has no key '{:.60}'. Its keys are: {}", key, keys));
    }
    if (!seen.insert(key).second) formats::refuse_at(entry.first, fmt::format("'{}' is given twice", key));
    if (entry.second.IsNull()) formats::refuse_at(entry.first, fmt::format("'{}' has no value", key));
    readers.at(key)(entry.second);
    in_file(fmt::format("line {}", entry.first.Mark().line + 1), [&] {
      check_option_values(card);
      engine::backend_request(card.options);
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
  const std::string text = read_text(path, formats::kMaxYamlBytes);
  Card card = in_file(path, [&] { return parse_card(text); });
  ModelOptions& options = card.options;
  options.model = formats::beside(path, options.model);
  options.weights = formats::beside(path, options.weights);
  if (!is_built_in_labels(options.labels)) options.labels = formats::beside(path, options.labels);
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

}  // namespace saccade::load
