// From convolutions to a chain: which tensors stay in shared memory, and how far round a tile each is needed.
#include "hal/backends/cuda/chain.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "hal/backends/cuda/epilogue.h"

namespace saccade::hal::cuda {
namespace {

constexpr int kMostChannels = 32 * kUnit;  // `stored_units` has a bit for each unit
constexpr int kMostWindow = 7, kNarrowPixels = kUnit / 4;

int channels_of(const View& view) { return static_cast<int>(view.dims[1]); }
int first_unit_of(const View& view) { return static_cast<int>(view.offset / kUnit); }
int end_unit_of(const View& view) { return first_unit_of(view) + ceil_div(channels_of(view), kUnit); }
bool is_depthwise(const Conv& conv) {
  return conv.groups > 1 && conv.groups == conv.input.dims[1] && conv.groups == conv.output.dims[1];
}

/// Widens `reach` to hold `more` too. False when they move at different rates from tile to tile.
bool widen(Reach& reach, const Reach& more) {
  if (more.scale == 0) return true;
  if (reach.scale == 0) reach = more;
  reach.before = std::max(reach.before, more.before);
  reach.after = std::max(reach.after, more.after);
  return reach.scale == more.scale;
}

bool widen(Footprint& footprint, const Footprint& more) {
  return widen(footprint.y, more.y) && widen(footprint.x, more.x);
}

Reach through_window(const Reach& output, int size, int stride, int pad) {
  return {output.scale * stride, output.before * stride + pad, output.after * stride + size - 1 - pad};
}

int steps_of(const Conv& conv) {
  const Window& w = conv.window;
  if (conv.input.strides[3] < kUnit) return ceil_div(ceil_div(w.height, 2) * w.width, kStepEntries);
  const int units = is_depthwise(conv) ? 1 : ceil_div(channels_of(conv.input), kUnit);
  return ceil_div(w.height * w.width * units, 2);
}

void choose_shape(Chain::Stage& stage) {
  const Conv& conv = stage.conv;
  const int outputs = channels_of(conv.output);
  const bool narrow = conv.input.strides[3] < kUnit;
  const bool whole_runs = conv.output.type != Type::i8 || outputs % 8 == 0;
  stage.depthwise = is_depthwise(conv);
  stage.steps = steps_of(conv);
  stage.thin = stage.depthwise || outputs <= 16 || outputs == 48 || !whole_runs || narrow;
  stage.groups = ceil_div(outputs, stage.group_width());
  if (narrow) stage.steps = std::max(stage.steps, 2);
  if (stage.steps > 2) stage.steps = std::max(stage.steps, resident_steps(stage.thin));
}

class ChainBuilder {
 public:
  explicit ChainBuilder(Chain& chain) : chain_(chain) {}

  /// Stages are added in order.
  bool add(Chain::Stage stage) {
    const int index = static_cast<int>(chain_.stages.size());
    const Conv& conv = stage.conv;
    const Window& w = conv.window;
    const bool pointwise = w.height == 1 && w.width == 1 && w.pad_top == 0 && w.pad_left == 0 &&
                           (conv.output.dims[2] - 1) * w.stride_y < conv.input.dims[2] &&
                           (conv.output.dims[3] - 1) * w.stride_x < conv.input.dims[3];
    stage.input = read(conv.input, index, !pointwise);
    if (conv.residual) stage.residual = read(*conv.residual, index, false);
    if (stage.input < 0 || (conv.residual && stage.residual < 0) || !set_padding(stage)) return false;
    if (conv.output.type == Type::i8) {
      stage.output = map_of(conv.output);
      if (stage.output < 0) return false;
      for (int unit = first_unit_of(conv.output); unit < end_unit_of(conv.output); ++unit) {
        Unit& state = units_[stage.output][unit];
        if (state.writer >= 0 || state.last_reader >= 0) return false;
        state.writer = index;
      }
    }
    chain_.stages.push_back(std::move(stage));
    return true;
  }

  bool finish() {
    for (int index = static_cast<int>(chain_.stages.size()) - 1; index >= 0; --index)
      if (!find_footprint(index)) return false;
    for (int map = 0; map < static_cast<int>(chain_.maps.size()); ++map)
      if (!find_loads(map)) return false;
    return chain_.loads.size() <= kMostLoads && (!chain_.gated || gate_comes_first());
  }

 private:
  /// Sixteen channels of a map.
  struct Unit {
    int writer = -1, last_reader = -1;
    Footprint needed;
    bool padded = false;
  };

  int map_of(const View& view) {
    for (std::size_t index = 0; index < chain_.maps.size(); ++index) {
      const View& pixel = chain_.maps[index].pixel;
      if (pixel.buffer != view.buffer) continue;
      const bool same = pixel.dims[2] == view.dims[2] && pixel.dims[3] == view.dims[3] &&
                        pixel.strides[3] == view.strides[3];
      return same ? static_cast<int>(index) : -1;
    }
    Chain::Map& map = chain_.maps.emplace_back();
    map.pixel = {view.buffer, Type::i8, 0, {1, view.strides[3], view.dims[2], view.dims[3]}, view.strides};
    map.pixel.strides[1] = 1;
    units_.emplace_back(ceil_div(channels_of(map.pixel), kUnit));
    map.padding.resize((units_.back().size() + 1) * kUnit);  // a group may be a unit wider than its channels
    map.first_unit = static_cast<int>(units_.back().size());
    map.first_stage = kMostStages;
    return static_cast<int>(chain_.maps.size()) - 1;
  }

  int read(const View& view, int stage, bool windowed) {
    const int map = map_of(view);
    for (int unit = first_unit_of(view); map >= 0 && unit < end_unit_of(view); ++unit) {
      Unit& state = units_[map][unit];
      state.last_reader = stage;
      if (state.writer < 0) continue;
      chain_.stages[state.writer].padded |= windowed;
      // A unit comes whole from a stage or from global memory, so a stage must write all of it that is read.
      const View& written = chain_.stages[state.writer].conv.output;
      if (std::min<std::int64_t>(view.offset + view.dims[1], (unit + 1) * kUnit) >
          written.offset + written.dims[1])
        return -1;
    }
    return map;
  }

  /// A window reads the zero point outside the image. False when two readers' zero points differ.
  bool set_padding(const Chain::Stage& stage) {
    const View& input = stage.conv.input;
    Chain::Map& map = chain_.maps[stage.input];
    for (int c = 0; c < channels_of(input); ++c) {
      const auto zero_point = static_cast<char>(input.zero_point[c % input.zero_point.size()]);
      char& byte = map.padding[input.offset + c];
      if (units_[stage.input][(input.offset + c) / kUnit].padded && byte != zero_point) return false;
      byte = zero_point;
    }
    for (int unit = first_unit_of(input); unit < end_unit_of(input); ++unit)
      units_[stage.input][unit].padded = true;
    for (int at = 4; map.narrow() && at < kUnit; ++at) map.padding[at] = map.padding[at - 4];
    return true;
  }

  bool need(int map, const View& view, const Footprint& footprint) {
    for (int unit = first_unit_of(view); unit < end_unit_of(view); ++unit)
      if (!widen(units_[map][unit].needed, footprint)) return false;
    return true;
  }

  bool hold(int index, int first_unit, int end_unit, const Footprint& footprint, int first_stage) {
    Chain::Map& map = chain_.maps[index];
    map.first_unit = std::min(map.first_unit, first_unit);
    map.end_unit = std::max(map.end_unit, end_unit);
    map.first_stage = std::min(map.first_stage, first_stage);
    for (int unit = first_unit; unit < end_unit; ++unit)
      map.last_stage = std::max(map.last_stage, units_[index][unit].last_reader);
    return widen(map.footprint, footprint);
  }

  /// The stages after this one have said what they need of it.
  bool find_footprint(int index) {
    Chain::Stage& stage = chain_.stages[index];
    const Conv& conv = stage.conv;
    Footprint& footprint = stage.footprint;
    for (int unit = first_unit_of(conv.output); stage.output >= 0 && unit < end_unit_of(conv.output); ++unit)
      if (!widen(footprint, units_[stage.output][unit].needed)) return false;
    const bool ends = footprint.y.scale == 0;
    if (ends) {
      // Only a head has several ends, which share its grid.
      const View& last = chain_.stages.back().conv.output;
      const bool may_end = chain_.gated
                               ? conv.output.type == Type::f32 && conv.output.dims[2] == last.dims[2] &&
                                     conv.output.dims[3] == last.dims[3]
                               : &stage == &chain_.stages.back();
      if (!may_end) return false;
      footprint = {{1, 0, 0}, {1, 0, 0}};
      stage.output = -1;
    }
    if (ends || stage.stored_units != 0) {
      const int down = footprint.y.scale, across = footprint.x.scale;
      widen(footprint, {{down, 0, down - 1}, {across, 0, across - 1}});
      chain_.height = std::max(chain_.height, ceil_div(static_cast<int>(conv.output.dims[2]), down));
      chain_.width = std::max(chain_.width, ceil_div(static_cast<int>(conv.output.dims[3]), across));
    }
    const Window& w = conv.window;
    return (ends ||
            hold(stage.output, first_unit_of(conv.output), end_unit_of(conv.output), footprint, index)) &&
           (!conv.residual || need(stage.residual, *conv.residual, footprint)) &&
           need(stage.input, conv.input,
                {through_window(footprint.y, w.height, w.stride_y, w.pad_top),
                 through_window(footprint.x, w.width, w.stride_x, w.pad_left)});
  }

  /// One for each run of units that are read, and that no stage writes.
  bool find_loads(int map) {
    const std::vector<Unit>& units = units_[map];
    const auto is_loaded = [&](std::size_t unit) {
      return unit < units.size() && units[unit].last_reader >= 0 && units[unit].writer < 0;
    };
    for (std::size_t unit = 0; unit < units.size(); ++unit) {
      if (!is_loaded(unit)) continue;
      Chain::Load load{map, static_cast<int>(unit)};
      for (; is_loaded(unit); ++unit, ++load.units)
        if (!widen(load.footprint, units[unit].needed)) return false;
      if (chain_.maps[map].narrow())
        load.footprint.x.before = ceil_div(load.footprint.x.before, kNarrowPixels) * kNarrowPixels;
      const int first_stage = chain_.gated && !chain_.loads.empty() ? 1 : 0;
      if (!hold(map, load.first_unit, load.first_unit + load.units, load.footprint, first_stage))
        return false;
      chain_.loads.push_back(load);
    }
    return true;
  }

  bool gate_comes_first() const {
    const Chain::Load& load = chain_.loads[0];
    const View& input = chain_.stages[0].conv.input;
    return load.map == chain_.stages[0].input && load.first_unit <= first_unit_of(input) &&
           load.first_unit + load.units >= end_unit_of(input);
  }

  Chain& chain_;
  std::vector<std::vector<Unit>> units_;  ///< For each map.
};

}  // namespace

bool is_chainable(const Conv& conv, const Planning& planning) {
  if (conv.arithmetic != Arithmetic::int8) return false;
  const std::optional<Multiply> multiply = choose_multiply(conv, planning.choice);
  const auto dense = [&](const View& view, int alignment = kChannelAlignment) {
    return planning.is_dense_image(view, alignment) && view.offset + view.dims[1] <= view.strides[3];
  };
  const View &input = conv.input, &output = conv.output;
  const bool narrow = dense(input, 4) && input.strides[3] == 4 && input.offset == 0 &&
                      input.dims[3] % kNarrowPixels == 0 && conv.groups == 1 && conv.window.height >= 2 &&
                      steps_of(conv) <= resident_steps(true);
  const bool codes = output.type == Type::i8 && output.dims[1] % 4 == 0 && output.dims[1] <= kMostChannels;
  const Window& w = conv.window;
  return multiply && fused_kernel(*multiply, FusedKind::any) != nullptr && (narrow || dense(input)) &&
         dense(output) && (codes || gives_logits(conv)) && (conv.groups == 1 || is_depthwise(conv)) &&
         (!conv.residual ||
          (conv.residual->type == Type::i8 && dense(*conv.residual) && !conv.activate_last)) &&
         std::max({w.height, w.width, w.pad_top, w.pad_left}) <= kMostWindow &&
         std::max(w.stride_y, w.stride_x) <= 2 && w.dilation_y == 1 && w.dilation_x == 1;
}

std::optional<Chain> make_chain(const std::vector<const Conv*>& convs,
                                const std::vector<std::uint32_t>& stored_units, bool gated,
                                const Planning& planning) {
  if (convs.size() > kMostStages) return std::nullopt;
  Chain chain;
  chain.gated = gated;
  chain.multiply = *choose_multiply(*convs[0], planning.choice);
  ChainBuilder builder(chain);
  for (std::size_t index = 0; index < convs.size(); ++index) {
    Chain::Stage stage{*convs[index]};
    stage.stored_units = stored_units[index];
    choose_shape(stage);
    if (!builder.add(std::move(stage))) return std::nullopt;
  }
  if (!builder.finish()) return std::nullopt;
  return chain;
}

bool take_over(const Doubling& doubling, Chain& chain) {
  const int first = first_unit_of(doubling.whole), end = end_unit_of(doubling.whole);
  const auto holds = [&](const Chain::Load& load) {
    return chain.maps[load.map].pixel.buffer == doubling.whole.buffer && !load.halved &&
           load.first_unit <= first && end <= load.first_unit + load.units;
  };
  const auto found = std::find_if(chain.loads.begin(), chain.loads.end(), holds);
  if (found == chain.loads.end() || chain.gated || chain.loads.size() + 2 > kMostLoads) return false;
  const Chain::Load all =
      std::exchange(*found, {found->map, first, end - first, found->footprint, doubling.halved});
  if (all.first_unit < first)
    chain.loads.push_back({all.map, all.first_unit, first - all.first_unit, all.footprint});
  if (end < all.first_unit + all.units)
    chain.loads.push_back({all.map, end, all.first_unit + all.units - end, all.footprint});
  return true;
}

FusedKind Chain::kind() const {
  bool silu = false, logits = false;
  for (const Stage& stage : stages) {
    const bool codes = stage.conv.output.type == Type::i8;
    if (codes && stage.conv.activation.kind != Activation::silu) return FusedKind::any;
    (codes ? silu : logits) = true;
  }
  return !logits ? FusedKind::silu : silu ? FusedKind::silu_and_logits : FusedKind::logits;
}

bool Chain::has_dense_windows() const {
  return std::any_of(stages.begin(), stages.end(),
                     [](const Stage& stage) { return !stage.depthwise && stage.conv.window.height > 1; });
}

int Chain::weight_bytes() const {
  return std::accumulate(stages.begin(), stages.end(), 0,
                         [](int sum, const Stage& stage) { return sum + stage.weight_bytes(); });
}

View Chain::view_of(const Load& load) const {
  if (load.halved) return *load.halved;
  const View& pixel = maps[load.map].pixel;
  return slice(pixel, std::int64_t{load.first_unit} * kUnit,
               std::min(load.units * kUnit, channels_of(pixel)));
}

dim3 Chain::grid(const ChainTile& tile, int samples) const {
  return dim3(ceil_div(width, tile.width), ceil_div(height, tile.height), samples);
}

std::string Chain::key(int samples) const {
  std::string text = fmt::format("fused.{} n{} {}x{}", instruction_of(multiply).name, samples, height, width);
  for (const Stage& stage : stages) {
    const Conv& c = stage.conv;
    text += fmt::format(" {}>{}{}k{}s{}r{:d}a{}o{:x}", c.input.dims[1], c.output.dims[1],
                        stage.depthwise ? "d" : "", c.window.height, c.window.stride_y,
                        c.residual.has_value(), static_cast<int>(c.activation.kind), stage.stored_units);
  }
  return text;
}

}  // namespace saccade::hal::cuda
