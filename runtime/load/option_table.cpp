#include "runtime/load/option_table.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <sstream>

#include "base/aggregate.h"
#include "base/files.h"
#include "base/text.h"
#include "runtime/engine/target.h"
#include "runtime/load/catalogue.h"
#include "runtime/load/labels.h"

namespace saccade::load {

const std::vector<Option>& option_table() {
  using O = ModelOptions;
  static const Option rows[] = {
      {"model", "A .cfg, .prototxt, .onnx, .sac, card, or catalogue name",
       rule::File{&O::model, is_catalogue_name}},
      {"weights", "The weights, when their name is not the model's", rule::File{&O::weights}},
      {"labels", "A .names or .data file, a label map, Ultralytics YAML, coco or voc",
       rule::File{&O::labels, is_built_in_labels}},
      {"precision", "The arithmetic", rule::Choice{&O::precision, engine::precision_names()}},
      {"backend", "The kernels", rule::Choice{&O::backend, engine::backend_names()}},
      {"as-sm", "Use an older GPU architecture's choices, kernels and limits",
       rule::Integer{&O::as_sm, 53, 999}},
      {"gpu", "Which GPU, counting from 0", rule::Integer{&O::gpu, 0, 255}},
      {"threads", "Threads for the cpu backend; 0 is one for each core", rule::Integer{&O::threads, 0, 1024}},
      {"batch", "The most frames to run at once", rule::Integer{&O::batch, 1, engine::kMaxBatch}},
      {"size", "The network's input", rule::Size{&O::size}},
      {"score", "Keep detections that score above this (0.25)", rule::Number{&O::score, 0, 1}},
      {"iou", "Drop a box that overlaps a better one by more than this", rule::Number{&O::iou, 0, 1}},
      // No more than a Tracker takes. The room for masks does not grow with it.
      {"max-detections", "Keep at most so many detections of a frame, or of a tile (300)",
       rule::Integer{&O::max_detections, 1, 4096}},
      {"classes", "Keep only these labels", rule::Names{&O::classes}},
      {"mean", "Subtracted from pixels of 0 to 255", rule::ChannelNumbers{&O::mean, true}},
      {"scale", "Multiplies pixels after the mean, as 1/255", rule::ChannelNumbers{&O::scale, false}},
      {"channels", "The order that the network takes", rule::Choice{&O::channels, {"rgb", "bgr"}}},
      {"resize", "How a frame is fitted to the network",
       rule::Choice{&O::resize, {"stretch", "letterbox", "top-left"}}},
  };
  static_assert(kHasMembers<ModelOptions, std::extent_v<decltype(rows)>>,
                "each member of ModelOptions needs a row");
  static const std::vector<Option> table(std::begin(rows), std::end(rows));
  return table;
}

namespace {

using Texts = std::vector<std::string>;

constexpr int kMaxInputSide = 16384;

// Each kind of option has three functions: what it allows, in words; whether it allows a value; and the value
// of what was written, if that has the right form.

std::string in_words(const rule::File& /*file*/) { return "one path"; }
bool allows(const rule::File& /*file*/, const std::string& /*path*/) { return true; }
std::optional<std::string> value_of(const rule::File& /*file*/, const Texts& texts) {
  if (texts.size() > 1) return std::nullopt;
  return texts.empty() ? "" : texts[0];
}

std::string in_words(const rule::Choice& choice) {
  return fmt::format("{} or {}", fmt::join(choice.names.begin(), choice.names.end() - 1, ", "),
                     choice.names.back());
}
bool allows(const rule::Choice& choice, const std::string& name) {
  return name.empty() || std::find(choice.names.begin(), choice.names.end(), name) != choice.names.end();
}
std::optional<std::string> value_of(const rule::Choice& /*choice*/, const Texts& texts) {
  if (texts.size() > 1) return std::nullopt;
  return texts.empty() ? "" : lower_case(texts[0]);
}

std::string in_words(const rule::Number& range) {
  return fmt::format("a number from {:g} to {:g}", range.least, range.most);
}
bool allows(const rule::Number& range, float number) { return number >= range.least && number <= range.most; }
std::optional<float> value_of(const rule::Number& /*range*/, const Texts& texts) {
  return texts.size() == 1 ? parse_fraction(texts[0]) : std::nullopt;
}

std::string in_words(const rule::Integer& range) {
  return fmt::format("a whole number from {} to {}", range.least, range.most);
}
bool allows(const rule::Integer& range, int number) { return number >= range.least && number <= range.most; }
std::optional<int> value_of(const rule::Integer& /*range*/, const Texts& texts) {
  const std::optional<float> number = value_of(rule::Number{}, texts);
  if (!number || *number != std::floor(*number)) return std::nullopt;
  return static_cast<int>(*number);
}

std::string in_words(const rule::Size& /*size*/) {
  return fmt::format("WxH, as in 640x384, with sides of 1 to {}", kMaxInputSide);
}
bool allows(const rule::Size& /*size*/, const std::string& text) { return text.empty() || parse_size(text); }
std::optional<std::string> value_of(const rule::Size& /*size*/, const Texts& texts) {
  return value_of(rule::File{}, texts);
}

std::string in_words(const rule::Names& /*names*/) { return "a list of names"; }
bool allows(const rule::Names& /*names*/, const Texts& /*texts*/) { return true; }
std::optional<Texts> value_of(const rule::Names& /*names*/, const Texts& texts) { return texts; }

std::string in_words(const rule::ChannelNumbers& kind) {
  return kind.may_be_zero ? "one number, or three as in 104,117,123" : "one number, or three, and not 0";
}
bool allows(const rule::ChannelNumbers& kind, const std::vector<float>& numbers) {
  const auto usable = [&](float number) {
    return std::isfinite(number) && (kind.may_be_zero || number != 0);
  };
  return (numbers.size() <= 1 || numbers.size() == 3) && std::all_of(numbers.begin(), numbers.end(), usable);
}
std::optional<std::vector<float>> value_of(const rule::ChannelNumbers& /*kind*/, const Texts& texts) {
  std::vector<float> numbers;
  std::istringstream list(fmt::format("{}", fmt::join(texts, ",")));
  for (std::string text; std::getline(list, text, ',');) {
    const std::optional<float> number = parse_fraction(text);
    if (!number) return std::nullopt;
    numbers.push_back(*number);
  }
  return numbers;
}

/// A member that is not set is null here.
template <class Value>
const Value* given(const std::optional<Value>& member) {
  return member ? &*member : nullptr;
}
template <class Container>
const Container* given(const Container& member) {
  return member.empty() ? nullptr : &member;
}

template <class Value>
std::string as_written(const Value& value) {
  return fmt::format("{}", value);
}
template <class Item>
std::string as_written(const std::vector<Item>& list) {
  return fmt::format("{}", fmt::join(list, ","));
}

[[noreturn]] void refuse_value(const Option& option, const std::string& written) {
  throw InputError(fmt::format("{} should be {}, not '{:.80}'", option.name, option.allowed(), written));
}

}  // namespace

bool Option::names_the_model() const {
  const auto* file = std::get_if<rule::File>(&rule);
  return file != nullptr && file->member == &ModelOptions::model;
}

bool Option::is_list() const {
  return std::holds_alternative<rule::Names>(rule) || std::holds_alternative<rule::ChannelNumbers>(rule);
}

std::string Option::allowed() const {
  return std::visit([](const auto& kind) { return in_words(kind); }, rule);
}

bool Option::read(const Texts& texts, ModelOptions& options) const {
  return std::visit(
      [&](const auto& kind) {
        const auto value = value_of(kind, texts);
        if (!value || !allows(kind, *value)) return false;
        options.*kind.member = *value;
        return true;
      },
      rule);
}

void Option::set(const Texts& texts, ModelOptions& options) const {
  if (!read(texts, options)) refuse_value(*this, as_written(texts));
}

void check_options(const ModelOptions& options) {
  for (const Option& option : option_table())
    std::visit(
        [&](const auto& kind) {
          const auto* value = given(options.*kind.member);
          if (value != nullptr && !allows(kind, *value)) refuse_value(option, as_written(*value));
        },
        option.rule);
}

ModelOptions over(ModelOptions options, const ModelOptions& card) {
  options.model.clear();
  for (const Option& option : option_table())
    std::visit(
        [&](const auto& kind) {
          if (given(options.*kind.member) == nullptr) options.*kind.member = card.*kind.member;
        },
        option.rule);
  return options;
}

bool same_options(const ModelOptions& a, const ModelOptions& b) {
  return std::all_of(option_table().begin(), option_table().end(), [&](const Option& option) {
    return std::visit([&](const auto& kind) { return a.*kind.member == b.*kind.member; }, option.rule);
  });
}

std::optional<std::pair<int, int>> parse_size(const std::string& text) {
  const auto side = [](const std::string& digits) {
    const bool plain = digits.find_first_not_of("0123456789 ") == std::string::npos;
    const double value = plain ? parse_number(digits).value_or(0) : 0;
    return value <= kMaxInputSide ? static_cast<int>(value) : 0;
  };
  const std::size_t cross = text.find_first_of("xX");
  const int width = side(text.substr(0, cross));
  const int height = cross == std::string::npos ? width : side(text.substr(cross + 1));
  if (width == 0 || height == 0) return std::nullopt;
  return std::pair(width, height);
}

}  // namespace saccade::load
