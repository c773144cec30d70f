#include "runtime/formats/onnx/head/recognise.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/join.h"
#include "base/log.h"
#include "runtime/formats/onnx/head/families.h"
#include "runtime/formats/onnx/head/guess.h"
#include "runtime/formats/onnx/head/lift.h"
#include "runtime/formats/onnx/head/selection.h"
#include "runtime/formats/onnx/head/stated.h"
#include "runtime/formats/onnx/head/undecoded.h"

namespace saccade::onnx {
namespace {

using hal::BoxCoding;
using Fit = hal::Preprocess::Fit;

constexpr float kDefaultIou = 0.65F;
constexpr const char* kUseInfer = "`saccade infer` gives this model's raw outputs";

void refuse_other_tasks(const Metadata& metadata) {
  if (!metadata.is_other_task()) return;
  throw NoHead{fmt::format("it is {} model (task '{}'): {}",
                           metadata.task == "classify" ? "a classification" : "another kind of",
                           metadata.task, kUseInfer)};
}

/// Boxes alone are no answer from a model that says that it gives more.
void require_stated_task(const Metadata& metadata, const Head& head) {
  using Kind = hal::ExtraCoding::Kind;
  static const std::map<std::string, Kind> kKinds{
      {"segment", Kind::mask}, {"pose", Kind::keypoints}, {"obb", Kind::angle}};
  if (const auto kind = kKinds.find(metadata.task); kind != kKinds.end() && !has_extras(head, kind->second))
    throw NoHead{fmt::format("its outputs are not laid out as saccade knows for its task, '{}': {}",
                             metadata.task, kUseInfer)};
}

std::vector<ValueId> computed_outputs(const Translator& translator) {
  std::vector<ValueId> values;
  for (const std::string& name : translator.file().body.outputs)
    if (const Tensor* output = translator.find(name); output != nullptr && !output->is_constant())
      values.push_back(output->value);
  return values;
}

/// A head that was read from only some of the outputs could lack a level. The importer names the layers.
void require_every_output(const Translator& translator) {
  if (!translator.unsupported().empty()) throw NoHead{"some of its layers are not supported"};
}

std::optional<Prediction> examine_values(Probe& probe, ValueId boxes, ValueId scores) {
  for (const Table& a : tables_of(probe.graph(), boxes))
    for (const Table& b : tables_of(probe.graph(), scores))
      if (auto prediction = examine(probe, a, b)) return prediction;
  return {};
}

/// One for all the levels, or one for each. Some files give the raw maps beside their decoded boxes.
std::vector<Prediction> predictions_among(Probe& probe, const std::vector<ValueId>& outputs) {
  constexpr std::size_t kMostOutputs = 32;
  std::vector<Prediction> decoded, raw;
  for (std::size_t i = 0; i < outputs.size() && outputs.size() <= kMostOutputs; ++i) {
    std::optional<Prediction> best;
    for (const ValueId scores : outputs) {
      const auto prediction = examine_values(probe, outputs[i], scores);
      if (!prediction || (prediction->logits && prediction->form)) continue;
      // Boxes with two tables of scores beside them, as objectness and classes, are not understood.
      if (best && !best->logits && !prediction->logits) return {};
      if (!best || best->logits) best = prediction;
    }
    if (best) (best->form ? decoded : raw).push_back(*best);
  }
  return decoded.empty() ? raw : decoded;
}

Head head_of(Model& model, Probe& probe, std::vector<Prediction> predictions,
             const std::vector<ValueId>& outputs) {
  const Prediction& first = predictions[0];
  Head head{{}, first.classes(), first.softmax ? 0 : -1};
  std::vector<std::vector<HeadLevel>> lifted;
  for (Prediction& prediction : predictions) {
    if (!prediction.form && prediction.classes() != head.classes) refuse_undecoded_boxes();
    if (prediction.classes() != head.classes || prediction.extra_count != first.extra_count ||
        (prediction.extra_count > 0 && !explain_extras(probe, prediction, outputs)))
      throw NoHead{fmt::format(
          "its boxes come with more than class scores, and the rest is not the weights of a segmentation's "
          "prototypes, keypoints or an angle: {}",
          kUseInfer)};
    lifted.push_back(lift(probe, prediction));
  }
  const bool whole =
      std::none_of(lifted.begin(), lifted.end(), [](const auto& levels) { return levels.empty(); });
  if (whole)
    for (const auto& levels : lifted) head.levels.insert(head.levels.end(), levels.begin(), levels.end());
  if (!first.form) assume_coding(model, first, head.levels);
  if (!whole) {
    log::debug("{}: its head's arithmetic is none that saccade has built in, so the graph's own runs",
               model.path);
    for (const Prediction& prediction : predictions)
      head.levels.push_back(table_level(model.graph, prediction));
  }
  if (has_extras(head, hal::ExtraCoding::Kind::mask))
    head.prototypes = find_prototypes(model.graph, outputs, first.extra_count);
  return head;
}

/// `usual` is whether the outputs are laid out as the family's own exporter has them.
void name_family(Model& model, bool usual) {
  const Head& head = *model.head;
  const hal::Coding& coding = head.levels[0].coding;
  Preprocessing& feed = model.preprocessing;
  feed.fit = Fit::letterbox;
  feed.scale.fill(1.F / 255);
  if (head.background == 0) {
    model.family = "SSD";
    feed = {Fit::stretch, false, 114, {127, 127, 127}, {1.F / 128, 1.F / 128, 1.F / 128}};
    model.preprocessing_doubt =
        "SSD files do not say how to feed them: taking RGB, stretched, as (x - 127) / 128";
    return;
  }
  if (coding.boxes == BoxCoding::grid_exp && !coding.box_logits) {
    model.family = "YOLOX";
    feed = {Fit::top_left, true};
    return;
  }
  if (coding.boxes == BoxCoding::grid_exp) {
    model.family = "YOLOv3/v4";
    feed.fit = Fit::stretch;
    return;
  }
  if (coding.boxes == BoxCoding::grid_square)
    model.family = "YOLOv5/v7";
  else if (usual && !head.suppression.enabled)
    model.family = "YOLOv10/26";
  else if (usual && coding.boxes == BoxCoding::distances)
    model.family = coding.bins > 1 ? "YOLOv8/11" : "YOLO26";
  else if (!usual || model.labels.empty())
    model.preprocessing_doubt =
        "the file does not say how to feed it: taking RGB / 255 in a centred letterbox";
  else
    model.family = "YOLO";
}

std::string describe_outputs(const Model& model, const std::vector<ValueId>& outputs) {
  const Graph& graph = model.graph;
  if (outputs.size() == 1 && element_count(graph.shape(outputs[0])) == graph.shape(outputs[0]).at(1))
    return fmt::format("it gives one score for each class, as a classification model does: {}", kUseInfer);
  std::vector<std::string> shapes;
  for (const ValueId output : outputs) shapes.push_back(to_string(graph.shape(output)));
  return fmt::format("its outputs{} are not a detection head that saccade knows. {}",
                     shapes.empty() ? "" : " (" + join(shapes) + ")", advice_on_cards(model.path));
}

}  // namespace

void recognise_head(Translator& translator, const Metadata& metadata, const std::string& stated,
                    Model& model) try {
  const Graph& graph = model.graph;
  if (stated.empty()) refuse_other_tasks(metadata);
  if (graph.inputs.empty() || graph.shape(graph.inputs[0]).size() != 4)
    throw NoHead{"its input is not an image"};
  activate_plugin_scores(translator);

  std::vector<ValueId> outputs = computed_outputs(translator);
  const std::vector<ValueId> tables = stated.empty() ? with_maps_as_tables(model.graph, outputs) : outputs;
  Probe probe(graph, translator.emitter().saturations());
  hal::Suppression suppression;
  suppression.iou = kDefaultIou;
  std::vector<Prediction> predictions;
  if (!stated.empty()) {
    require_every_output(translator);
    model.head = stated_head(model.graph, outputs, stated, metadata);
    model.head->suppression.iou = kDefaultIou;
    return name_family(model, false);
  }
  if (const auto selection = find_selection(translator, probe, suppression)) {
    predictions = {selection->prediction};
    suppression = selection->suppression;
  } else {
    require_every_output(translator);
    predictions = predictions_among(probe, tables);
  }
  if ((predictions.empty() || !predictions[0].form) &&
      recognise_by_branches(probe, translator.file(), outputs, model)) {
    model.head->suppression = suppression;
    return require_stated_task(metadata, *model.head);
  }

  if (predictions.empty()) {
    model.head = guess_head(model, outputs, metadata);
    outputs.erase(std::remove_if(outputs.begin(), outputs.end(),
                                 [&](ValueId id) { return graph.shape(id).size() < 2; }),
                  outputs.end());
    if (!model.head) throw NoHead{describe_outputs(model, outputs)};
    model.head->suppression.iou = kDefaultIou;
  } else {
    model.head = head_of(model, probe, predictions, outputs);
    model.head->suppression = suppression;
  }
  require_stated_task(metadata, *model.head);
  name_family(model, !metadata.task.empty() || (predictions.size() == 1 &&
                                                predictions[0].boxes.value == predictions[0].scores.value));
} catch (const NoHead& refusal) {
  model.head.reset();
  model.why_no_head = refusal.why;
}

}  // namespace saccade::onnx
