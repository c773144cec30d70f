#include "runtime/load/model_options.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/log.h"
#include "runtime/load/labels.h"

namespace saccade::load {
namespace {

void set_channels(const std::vector<float>& given, std::array<float, 3>& numbers) {
  for (std::size_t c = 0; c < 3 && !given.empty(); ++c) numbers[c] = given[c % given.size()];
}

void set_preprocessing(Preprocessing& preprocessing, const ModelOptions& options, const Card& card) {
  using Fit = hal::Preprocess::Fit;
  set_channels(options.mean, preprocessing.mean);
  set_channels(options.scale, preprocessing.scale);
  if (!options.channels.empty()) preprocessing.bgr = options.channels == "bgr";
  if (options.resize == "stretch") preprocessing.fit = Fit::stretch;
  if (options.resize == "letterbox") preprocessing.fit = Fit::letterbox;
  if (options.resize == "top-left") preprocessing.fit = Fit::top_left;
  if (card.fill) preprocessing.fill = *card.fill;
}

void set_anchors(Model& model, const Card& card) {
  const std::vector<float>& anchors = card.anchors;
  std::size_t count = 0;
  for (const HeadLevel& level : model.head->levels) count += level.anchors.size();
  if (count != anchors.size() || *std::min_element(anchors.begin(), anchors.end()) <= 0) {
    throw InputError(fmt::format("{}: anchors should be {} positive numbers for {}, but are {}", card.path,
                                 count, model.path, fmt::join(anchors, ", ")));
  }
  auto next = anchors.begin();
  for (HeadLevel& level : model.head->levels) {
    for (float& size : level.anchors) size = *next++;
  }
}

}  // namespace

void apply_selection(Model& model, const ModelOptions& options) {
  if (options.score) model.score = *options.score;
  if (options.iou) model.head->suppression.iou = *options.iou;
  if (options.max_detections) model.head->suppression.max_detections = *options.max_detections;
  if (!options.classes.empty()) model.classes = class_ids(model, options.classes);
}

void apply_detector_options(Model& model, const Card& card, bool warn) {
  const ModelOptions& options = model.options;
  set_preprocessing(model.preprocessing, options, card);
  if (!options.mean.empty() || !options.scale.empty() || !options.channels.empty())
    model.preprocessing_doubt.clear();
  if (warn && !model.preprocessing_doubt.empty()) log::warn("{}: {}", model.path, model.preprocessing_doubt);
  if (warn && options.iou && !model.head->suppression.enabled)
    log::warn("{} runs without NMS, as it was trained to, so iou is not used", model.path);
  if (!card.anchors.empty()) set_anchors(model, card);
  if (!options.labels.empty()) {
    set_labels(model, read_labels(options.labels, &*model.head), options.labels);
  } else if (!card.labels.empty()) {
    set_labels(model, card.labels, card.path);
  } else if (static_cast<int>(model.labels.size()) != model.head->classes) {
    find_labels(model, warn);
  }
  apply_selection(model, options);
}

void apply_classifier_options(Model& model, int classes, const Card& card) {
  model.head.emplace().classes = classes;  // which is all that labels are matched against
  apply_detector_options(model, card, true);
  model.head.reset();
}

}  // namespace saccade::load
