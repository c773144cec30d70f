#include "runtime/formats/onnx/head/selection.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "saccade/error.h"

namespace saccade::onnx {
namespace {

/// How far before the first selection to look for its tables.
constexpr std::size_t kMostCandidates = 48;
constexpr int kMostRehearsals = 4;

bool is_plugin(const Layer& layer) {
  return layer.type == "EfficientNMS_TRT" || layer.type == "TRT.EfficientNMS_TRT";
}
bool is_nms(const Layer& layer) { return layer.type == "NonMaxSuppression"; }
bool picks_boxes(const Layer& layer) {
  return is_nms(layer) || layer.type == "TopK" || layer.type == "NonZero";
}
/// Exports for DeepStream keep every box, with its best class, and leave NMS to their reader.
bool picks_classes(const Layer& layer) { return layer.type == "ArgMax"; }

const Layer* find_layer(const File& file, bool (*matches)(const Layer&)) {
  const auto found = std::find_if(file.body.layers.begin(), file.body.layers.end(), matches);
  return found == file.body.layers.end() ? nullptr : &*found;
}

const Tensor* computed(const Translator& translator, const std::string& name) {
  const Tensor* tensor = translator.find(name);
  return tensor != nullptr && !tensor->is_constant() ? tensor : nullptr;
}

std::optional<Prediction> examine_named(const Translator& translator, Probe& probe, const std::string& boxes,
                                        const std::string& scores) {
  if (computed(translator, boxes) == nullptr || computed(translator, scores) == nullptr) return {};
  for (const Table& a : tables_of(probe.graph(), translator.find(boxes)->value))
    for (const Table& b : tables_of(probe.graph(), translator.find(scores)->value))
      if (auto prediction = examine(probe, a, b); prediction && prediction->form && !prediction->logits)
        return prediction;
  return {};
}

std::optional<Selection> read_plugin(const Translator& translator, Probe& probe, const Layer& plugin,
                                     hal::Suppression suppression) {
  if (plugin.inputs.size() != 2) return {};  // A third input is priors, which the plug-in itself applies.
  const Operator known{nullptr,
                       "background_class box_coding class_agnostic iou_threshold max_output_boxes "
                       "plugin_namespace plugin_version score_activation score_threshold"};
  for (const auto& attribute : plugin.attributes)
    if (!known.knows(attribute.first)) return {};
  const auto prediction = examine_named(translator, probe, plugin.inputs[0], plugin.inputs[1]);
  if (!prediction || plugin.integer("background_class", -1) != (prediction->softmax ? 0 : -1)) return {};
  suppression.iou = plugin.real("iou_threshold", suppression.iou);
  suppression.across_classes = plugin.integer("class_agnostic", 0) != 0;
  suppression.max_detections =
      static_cast<int>(std::clamp<std::int64_t>(plugin.integer("max_output_boxes", 300), 1, 1000));
  return Selection{*prediction, suppression};
}

/// The file's outputs, less the prototypes of its masks, which pass by the selection.
std::vector<std::string> chosen_outputs(const Translator& translator, const Prediction& prediction) {
  std::vector<std::string> names;
  for (const std::string& name : translator.file().body.outputs) {
    const Tensor* output = computed(translator, name);
    if (output == nullptr || output->rank() != 4 || output->shape[1] != prediction.extra_count)
      names.push_back(name);
  }
  return names;
}

/// NMS of oriented boxes is spelt out, over every pair, which is too much to rehearse. It is known by the
/// Hellinger distance that it compares with a limit. Classes are kept apart where they move the boxes before
/// that.
std::optional<hal::Suppression> spelt_out_nms(const Translator& translator, hal::Suppression suppression) {
  const std::vector<Layer>& layers = translator.file().body.layers;
  auto layer = std::find_if(layers.begin(), layers.end(), picks_boxes);
  for (const char* type : {"Log", "Exp", "Sqrt"})
    layer = std::find_if(layer, layers.end(), [&](const Layer& next) { return next.type == type; });
  layer =
      std::find_if(layer, layers.end(), [](const Layer& next) { return next.type.rfind("Greater", 0) == 0; });
  if (layer == layers.end() || layer->inputs.size() != 2) return {};
  const Tensor* limit = translator.find(layer->inputs[1]);
  if (limit == nullptr || !limit->is_constant() || limit->size() != 1) return {};
  suppression.iou = hal::clamp(limit->numbers->front(), 0, 1);

  std::set<std::string> from_classes;
  const auto follows = [&](const std::string& name) { return from_classes.count(name) != 0; };
  for (const Layer& next : layers)
    if (picks_classes(next) || std::any_of(next.reads.begin(), next.reads.end(), follows))
      from_classes.insert(next.outputs.begin(), next.outputs.end());
  suppression.across_classes = !follows(layer->inputs[0]);
  return suppression;
}

/// The computed tensors just before the selection, the latest first.
std::vector<std::string> candidates_of(const Translator& translator, bool (*selects)(const Layer&)) {
  std::vector<std::string> names;
  std::set<std::string> selected;
  for (const Layer& layer : translator.file().body.layers) {
    const auto is_selected = [&](const std::string& name) { return selected.count(name) != 0; };
    const bool after = selects(layer) || std::any_of(layer.reads.begin(), layer.reads.end(), is_selected);
    for (const std::string& name : layer.outputs) {
      if (after) selected.insert(name);
      if (!after && computed(translator, name) != nullptr && translator.find(name)->rank() >= 2)
        names.push_back(name);
    }
  }
  std::reverse(names.begin(), names.end());
  names.resize(std::min(names.size(), kMostCandidates));
  return names;
}

/// An object to plant, in fractions of the input. The last lies on the first, with another class.
struct Plant {
  std::array<float, 4> corners;
  float score;
};
constexpr std::array<Plant, 4> kPlants{{{{0.07F, 0.11F, 0.29F, 0.33F}, 0.971F},
                                        {{0.41F, 0.43F, 0.62F, 0.58F}, 0.953F},
                                        {{0.69F, 0.66F, 0.93F, 0.87F}, 0.937F},
                                        {{0.07F, 0.11F, 0.29F, 0.33F}, 0.919F}}};

/// Runs the file from its tables on, with objects planted in them.
class Rehearsal {
 public:
  Rehearsal(const Translator& translator, const Graph& graph, const Prediction& prediction,
            const std::string& boxes, const std::string& scores)
      : p_(prediction), input_(graph.shape(graph.inputs[0])) {
    const File& file = translator.file();
    Graph unused;
    Translator rest(file, unused, Rounding::scales, translator.baked_batch());
    for (const Layer& layer : file.body.layers)
      for (const std::string& name : layer.outputs)
        if (translator.find(name) != nullptr && translator.find(name)->is_constant())
          rest.bind(name, *translator.find(name));
    for (const auto& [name, table] : {std::pair(boxes, p_.boxes), std::pair(scores, p_.scores)})
      rest.bind(name, constant(graph.shape(table.value), planted(table)));
    const std::vector<std::string> outputs = chosen_outputs(translator, prediction);
    rest.run(outputs);
    for (const std::string& name : outputs) {
      const Tensor* output = rest.find(name);
      if (output == nullptr || !output->is_constant()) throw InputError("the selection cannot run");
      results_.insert(results_.end(), output->numbers->begin(), output->numbers->end());
      if (output->rank() == 3 && output->shape[1] > 8) most_ = output->shape[1];
    }
  }

  bool gives(std::size_t plant) const {
    const auto has_box = [&](hal::BoxCoding form, bool normalised) {
      const std::array<float, 4> box = written(kPlants[plant], form, normalised);
      return std::all_of(box.begin(), box.end(), [&](float number) { return holds(number); });
    };
    return holds(kPlants[plant].score) &&
           (p_.classes() == 1 || holds(static_cast<float>(class_of(plant))) ||
            holds(static_cast<float>(class_of(plant) + 1))) &&
           (has_box(hal::BoxCoding::corners_xy, false) || has_box(hal::BoxCoding::corners_xy, true) ||
            has_box(*p_.form, p_.normalised));
  }

  /// The rows of an output of fixed size, or 0.
  std::int64_t most() const { return most_; }

 private:
  int class_of(std::size_t plant) const {
    return std::max(p_.classes() - (plant + 1 == kPlants.size() ? 2 : 1), 0);
  }

  bool holds(float wanted) const {
    return std::any_of(results_.begin(), results_.end(),
                       [&](float x) { return std::abs(x - wanted) <= 1e-3F * wanted; });
  }

  std::array<float, 4> written(const Plant& plant, hal::BoxCoding form, bool normalised) const {
    std::array<float, 4> c = plant.corners;
    for (int i = 0; i < 4 && !normalised; ++i) c[i] *= static_cast<float>(input_[3 - i % 2]);
    if (form == hal::BoxCoding::corners_yx) return {c[1], c[0], c[3], c[2]};
    if (form == hal::BoxCoding::corners_xy) return c;
    return {(c[0] + c[2]) / 2, (c[1] + c[3]) / 2, c[2] - c[0], c[3] - c[1]};
  }

  std::vector<float> planted(const Table& table) const {
    constexpr std::int64_t kMostPlanted = 1 << 25;
    if (table.rows * table.columns > kMostPlanted) throw InputError("the tables are too large to rehearse");
    std::vector<float> numbers(table.rows * table.columns);
    for (std::size_t i = 0; i < kPlants.size(); ++i) {
      const std::int64_t row = (table.rows - 1) * static_cast<std::int64_t>(i) / 3;
      if (table.value == p_.boxes.value) {
        const std::array<float, 4> box = written(kPlants[i], *p_.form, p_.normalised);
        for (int column = 0; column < 4; ++column) numbers[table.position(row, column)] = box[column];
      }
      if (table.value != p_.scores.value) continue;
      numbers[table.position(row, p_.first_class + class_of(i))] = p_.objectness ? 1 : kPlants[i].score;
      if (p_.objectness) numbers[table.position(row, p_.first_class - 1)] = kPlants[i].score;
    }
    return numbers;
  }

  const Prediction& p_;
  Shape input_;
  std::vector<float> results_;
  std::int64_t most_ = 0;
};

std::optional<Selection> rehearse(const Translator& translator, const Graph& graph,
                                  const Prediction& prediction, const std::string& boxes,
                                  const std::string& scores, hal::Suppression suppression) try {
  if (const auto rule = prediction.extra_count == 1 ? spelt_out_nms(translator, suppression) : std::nullopt)
    return Selection{prediction, *rule};
  const Rehearsal rehearsal(translator, graph, prediction, boxes, scores);
  if (!rehearsal.gives(0) || !rehearsal.gives(1) || !rehearsal.gives(2)) return {};
  if (find_layer(translator.file(), picks_boxes) == nullptr) return Selection{prediction, suppression};
  if (rehearsal.most() != 0)
    suppression.max_detections = static_cast<int>(std::min<std::int64_t>(rehearsal.most(), 1000));
  const Layer* nms = find_layer(translator.file(), is_nms);
  suppression.enabled = nms != nullptr;
  if (nms == nullptr) return Selection{prediction, suppression};
  suppression.across_classes = prediction.classes() > (prediction.softmax ? 2 : 1) && !rehearsal.gives(3);
  const Tensor* iou = nms->inputs.size() > 3 ? translator.find(nms->inputs[3]) : nullptr;
  if (iou != nullptr && iou->is_constant() && iou->size() == 1)
    suppression.iou = hal::clamp(iou->numbers->front(), 0, 1);
  return Selection{prediction, suppression};
} catch (const InputError&) {
  return {};
}

}  // namespace

void activate_plugin_scores(Translator& translator) {
  const Layer* plugin = find_layer(translator.file(), is_plugin);
  if (plugin == nullptr || plugin->inputs.size() < 2 || plugin->integer("score_activation", 0) == 0) return;
  if (const Tensor* logits = computed(translator, plugin->inputs[1]))
    translator.bind(plugin->inputs[1], translator.emitter().activate({hal::Activation::logistic}, *logits));
}

std::optional<Selection> find_selection(const Translator& translator, Probe& probe,
                                        hal::Suppression suppression) {
  const File& file = translator.file();
  if (const Layer* plugin = find_layer(file, is_plugin))
    return read_plugin(translator, probe, *plugin, suppression);
  const auto selects = find_layer(file, picks_boxes) != nullptr ? picks_boxes : picks_classes;
  if (find_layer(file, selects) == nullptr) return {};

  const std::vector<std::string> names = candidates_of(translator, selects);
  std::vector<std::pair<std::string, std::string>> pairs;
  for (const std::string& name : names) pairs.emplace_back(name, name);
  for (const std::string& boxes : names)
    for (const std::string& scores : names)
      if (const Shape& shape = translator.find(boxes)->shape;
          boxes != scores && std::count(shape.begin(), shape.end(), 4) != 0)
        pairs.emplace_back(boxes, scores);

  int rehearsals = 0;
  for (const auto& [boxes, scores] : pairs) {
    if (!translator.follow_from({file.body.outputs.at(0)}, {boxes, scores})) continue;
    const auto prediction = examine_named(translator, probe, boxes, scores);
    if (!prediction || !translator.follow_from(chosen_outputs(translator, *prediction), {boxes, scores}))
      continue;
    if (auto selection = rehearse(translator, probe.graph(), *prediction, boxes, scores, suppression))
      return selection;
    if (++rehearsals == kMostRehearsals) break;
  }
  return {};
}

}  // namespace saccade::onnx
