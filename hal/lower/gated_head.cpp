#include "hal/lower/gated_head.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <numeric>

#include "hal/lower/overlap.h"

namespace saccade::hal::lower {
namespace {

/// `conv` with only these filters, and an output that is still to be set. It must have one group.
Conv with_filters(const Conv& conv, const std::vector<std::int64_t>& filters) {
  const std::int64_t length = static_cast<std::int64_t>(conv.codes->size()) / conv.output.dims[1];
  Conv part = conv;
  part.multiplier.clear();
  part.bias.clear();
  std::vector<std::int8_t> codes;
  for (const std::int64_t filter : filters) {
    codes.insert(codes.end(), conv.codes->begin() + filter * length,
                 conv.codes->begin() + (filter + 1) * length);
    part.multiplier.push_back(conv.multiplier.empty() ? 1.F : conv.multiplier[filter]);
    part.bias.push_back(conv.bias[filter]);
  }
  part.codes = std::make_shared<const std::vector<std::int8_t>>(std::move(codes));
  return part;
}

Conv slice_filters(const Conv& conv, std::int64_t first, std::int64_t count) {
  std::vector<std::int64_t> filters(count);
  std::iota(filters.begin(), filters.end(), first);
  Conv part = with_filters(conv, filters);
  part.output = slice(conv.output, first, count);
  return part;
}

bool is_always_finite(const Conv& conv) {
  constexpr float kLargeFactor =
      1e20F;  // a sum is below 2^31, so its product with this is far from FP32's end
  const auto moderate = [](float x) { return std::abs(x) < kLargeFactor; };
  return std::all_of(conv.multiplier.begin(), conv.multiplier.end(), moderate) &&
         std::all_of(conv.bias.begin(), conv.bias.end(), moderate);
}

/// The channels of an image that a head's view shows, anchor by anchor; empty where it shows anything else.
std::vector<std::int64_t> channels_of(const View& image, const View& numbers) {
  if (!is_fast_image(image, 1) || image.type != Type::f32 || numbers.dims[0] != image.dims[2] ||
      numbers.dims[1] != image.dims[3] || numbers.strides[0] != image.strides[2] ||
      numbers.strides[1] != image.strides[3])
    return {};
  std::vector<std::int64_t> channels;
  for (std::int64_t anchor = 0; anchor < numbers.dims[2]; ++anchor)
    for (std::int64_t number = 0; number < numbers.dims[3]; ++number) {
      const std::int64_t channel =
          numbers.offset - image.offset + anchor * numbers.strides[2] + number * numbers.strides[3];
      if (channel < 0 || channel >= image.dims[1]) return {};
      channels.push_back(channel);
    }
  return channels;
}

class Matcher {
 public:
  Matcher(const Program& program, std::size_t level, bool defer_extras)
      : program_(program),
        detect_(std::get<Detect>(program.operations.back().op)),
        level_(detect_.levels[level]),
        defer_extras_(defer_extras) {}

  std::optional<GatedLevel> match(int depth) {
    if (level_.class_ids || !defer_last_layer(level_.boxes) || !defer_last_layer(level_.scores) ||
        (level_.objectness && !defer_last_layer(*level_.objectness)) || !find_gate())
      return std::nullopt;
    if (defer_extras_ && level_.extras) defer_last_layer(level_.extras->numbers);
    for (int layer = 1; layer < depth; ++layer) {
      const std::map<int, DeferredConv> later = deferred_;
      for (const auto& entry : later) defer_writer(entry.second.conv.input);
    }
    for (auto& entry : deferred_) result_.deferred.push_back(std::move(entry.second));
    return std::move(result_);
  }

 private:
  int operation_count() const { return static_cast<int>(program_.operations.size()); }
  const Conv& conv_at(int index) const { return std::get<Conv>(program_.operations[index].op); }

  /// The one operation that writes a private view, if that is a convolution that could wait; or -1.
  int writer_of(const View& view) const {
    if (program_.buffers[view.buffer].external) return -1;
    int writer = -1;
    for (int index = 0; index < operation_count(); ++index) {
      if (!touches(outputs_of(program_.operations[index]), view)) continue;
      if (writer >= 0) return -1;
      writer = index;
    }
    const Conv* conv = writer < 0 ? nullptr : std::get_if<Conv>(&program_.operations[writer].op);
    const bool could_wait = conv != nullptr && conv->arithmetic == Arithmetic::int8 && !conv->residual &&
                            conv->window.stride_y == 1 && conv->window.stride_x == 1;
    return could_wait ? writer : -1;
  }

  /// Whether something that runs everywhere reads the view.
  bool is_needed_everywhere(const View& view) const {
    for (int index = 0; index + 1 < operation_count(); ++index) {
      const auto found = deferred_.find(index);
      const bool waits = found != deferred_.end() && !found->second.rest;
      if (!waits && touches(inputs_of(program_.operations[index]), view)) return true;
    }
    for (const HeadLevel& other : detect_.levels)
      if (&other != &level_ && touches(Detect{{other}}.inputs(), view)) return true;
    if ((level_.extras && !defer_extras_ && may_overlap(level_.extras->numbers, view)) ||
        (detect_.prototypes && may_overlap(detect_.prototypes->numbers, view)))
      return true;
    return (level_.priors && may_overlap(*level_.priors, view)) || may_overlap(result_.gate.input, view);
  }

  bool defer_last_layer(const View& numbers) {
    const int writer = writer_of(numbers);
    if (writer < 0) return false;
    const Conv& conv = conv_at(writer);
    if (channels_of(conv.output, numbers).empty() || is_needed_everywhere(conv.output)) return false;
    deferred_[writer] = {writer, conv};
    return true;
  }

  bool find_gate() {
    const View& numbers = level_.objectness ? *level_.objectness : level_.scores;
    const Conv& conv = conv_at(writer_of(numbers));
    result_.floor = score_floor(level_.objectness ? level_.coding.objectness : level_.coding.scores,
                                std::max(detect_.score, 0.F));
    if (conv.groups != 1 || conv.activation.kind != Activation::identity || !is_always_finite(conv) ||
        !std::isfinite(result_.floor))
      return false;
    const std::vector<std::int64_t> channels = channels_of(conv.output, numbers);
    std::vector<std::int64_t> gating;
    for (std::size_t i = 0; i < channels.size(); ++i)
      if (level_.objectness || detect_.class_enabled[i % detect_.class_enabled.size()] != 0)
        gating.push_back(channels[i]);
    result_.gate = with_filters(conv, gating);
    result_.gate.output.buffer = -1;
    result_.gate.output.dims[1] = static_cast<std::int64_t>(gating.size());
    return !gating.empty();
  }

  void defer_writer(const View& input) {
    const int writer = writer_of(input);
    if (writer < 0 || deferred_.count(writer) != 0 || is_needed_everywhere(input)) return;
    const Conv& conv = conv_at(writer);
    const std::int64_t first = first_channel_in(conv.output, input), count = input.dims[1];
    const std::int64_t others = conv.output.dims[1] - count;
    if (first == 0 && others == 0)
      deferred_[writer] = {writer, conv};
    else if (conv.groups == 1 && (first == 0 || first == others))
      deferred_[writer] = {writer, slice_filters(conv, first, count),
                           slice_filters(conv, first == 0 ? count : 0, others)};
  }

  const Program& program_;
  const Detect& detect_;
  const HeadLevel& level_;
  bool defer_extras_;
  std::map<int, DeferredConv> deferred_;
  GatedLevel result_;
};

}  // namespace

float score_floor(ScoreFunction function, float threshold) {
  constexpr float kNone = -std::numeric_limits<float>::infinity();
  if (function == ScoreFunction::none) return threshold;
  if (function == ScoreFunction::softmax || threshold < 1e-30F) return kNone;
  const double limit = std::min(threshold, 0.999F);
  return static_cast<float>(std::log(limit / (1 - limit)) - 0.01);
}

std::optional<GatedLevel> find_gated_level(const Program& program, std::size_t level, int depth,
                                           bool defer_extras) {
  return Matcher(program, level, defer_extras).match(depth);
}

}  // namespace saccade::hal::lower
