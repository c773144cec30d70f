#include "runtime/load/model_options.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/files.h"
#include "base/log.h"
#include "runtime/load/labels.h"

namespace saccade::load {
namespace {

constexpr int kMaxSide = 16384;

void set_channels(const char* option, const std::vector<float>& given, std::array<float, 3>& numbers) {
  if (given.empty()) return;
  if ((given.size() != 1 && given.size() != 3) ||
      !std::all_of(given.begin(), given.end(), [](float x) { return std::isfinite(x); })) {
    throw InputError(fmt::format("{} should be one number, or three as in 104,117,123", option));
  }
  for (std::size_t c = 0; c < 3; ++c) numbers[c] = given[c % given.size()];
}

hal::Preprocess::Fit fit_named(const std::string& name) {
  if (name == "stretch") return hal::Preprocess::Fit::stretch;
  if (name == "letterbox") return hal::Preprocess::Fit::letterbox;
  if (name == "top-left") return hal::Preprocess::Fit::top_left;
  throw InputError(fmt::format("resize should be stretch, letterbox or top-left, not '{}'", name));
}

float within(const char* option, float value, float most) {
  if (value >= 0 && value <= most) return value;
  throw InputError(fmt::format("{} should be from 0 to {}, not {}", option, most, value));
}

void set_preprocessing(Preprocessing& preprocessing, const ModelOptions& options, const Card& card) {
  set_channels("mean", options.mean, preprocessing.mean);
  set_channels("scale", options.scale, preprocessing.scale);
  if (std::count(preprocessing.scale.begin(), preprocessing.scale.end(), 0.F) != 0) {
    throw InputError("scale should not be 0");
  }
  if (!options.channels.empty()) {
    if (options.channels != "rgb" && options.channels != "bgr") {
      throw InputError(fmt::format("channels should be rgb or bgr, not '{}'", options.channels));
    }
    preprocessing.bgr = options.channels == "bgr";
  }
  if (!options.resize.empty()) preprocessing.fit = fit_named(options.resize);
  if (card.fill) preprocessing.fill = within("fill", *card.fill, 255);
}

void set_anchors(Model& model, const std::vector<float>& anchors) {
  std::size_t count = 0;
  for (const HeadLevel& level : model.head->levels) count += level.anchors.size();
  if (count != anchors.size() || *std::min_element(anchors.begin(), anchors.end()) <= 0) {
    throw InputError(fmt::format("anchors should be {} positive numbers for {}, but the card has {}", count,
                                 model.path, anchors.size()));
  }
  auto next = anchors.begin();
  for (HeadLevel& level : model.head->levels) {
    for (float& size : level.anchors) size = *next++;
  }
}

}  // namespace

std::pair<int, int> parse_size(const std::string& text) {
  if (text.empty()) return {0, 0};
  const auto side = [&](const std::string& digits) {
    const auto value =
        digits.find_first_not_of("0123456789 ") == std::string::npos ? parse_number(digits) : 0;
    if (value >= 1 && value <= kMaxSide) return static_cast<int>(*value);
    throw InputError(
        fmt::format("size should be WxH, as in 640x384, with sides of 1 to {}, not '{}'", kMaxSide, text));
  };
  const std::size_t cross = text.find_first_of("xX");
  return {side(text.substr(0, cross)), side(cross == std::string::npos ? text : text.substr(cross + 1))};
}

void apply_detector_options(Model& model, const Card& card, bool warn) {
  const ModelOptions& options = model.options;
  set_preprocessing(model.preprocessing, options, card);
  if (!options.mean.empty() || !options.scale.empty() || !options.channels.empty())
    model.preprocessing_doubt.clear();
  if (warn && !model.preprocessing_doubt.empty()) log::warn("{}: {}", model.path, model.preprocessing_doubt);
  if (options.score) model.score = within("score", *options.score, 1);
  if (options.iou) model.head->suppression.iou = within("iou", *options.iou, 1);
  if (!card.anchors.empty()) set_anchors(model, card.anchors);
  if (!options.labels.empty()) {
    set_labels(model, read_labels(options.labels), options.labels);
  } else if (!card.labels.empty()) {
    set_labels(model, card.labels, "the card");
  } else if (static_cast<int>(model.labels.size()) != model.head->classes) {
    find_labels(model, warn);
  }
  if (!options.classes.empty()) model.classes = class_ids(model, options.classes);
}

void check_option_values(const Card& card) {
  Preprocessing unused;
  set_preprocessing(unused, card.options, card);
  parse_size(card.options.size);
  within("score", card.options.score.value_or(0), 1);
  within("iou", card.options.iou.value_or(0), 1);
}

}  // namespace saccade::load
