#include "hal/backends/opencl/conv.h"

#include <fmt/core.h>

#include <algorithm>

#include "hal/backends/opencl/tiling.h"

namespace saccade::hal::opencl {
namespace {

/// A Deconv is a Conv whose windows are found the other way round.
struct Filter : Conv {
  bool transposed = false;

  bool is_floating() const { return arithmetic == Arithmetic::floating; }
  std::int64_t taps() const { return std::int64_t{window.height} * window.width; }
  std::int64_t group_inputs() const { return input.dims[1] / groups; }
  std::int64_t group_outputs() const { return output.dims[1] / groups; }
};

bool reads_padding(const Filter& filter) {
  const Window& w = filter.window;
  return filter.transposed || w.pad_top > 0 || w.pad_left > 0 ||
         (filter.output.dims[2] - 1) * w.stride_y + std::int64_t{w.height - 1} * w.dilation_y >=
             filter.input.dims[2] ||
         (filter.output.dims[3] - 1) * w.stride_x + std::int64_t{w.width - 1} * w.dilation_x >=
             filter.input.dims[3];
}

/// A pixel of zeros, as the view would store it.
std::vector<std::int8_t> zero_pixel(const View& view) {
  std::vector<std::int8_t> bytes((view.dims[1] + kMaxLanes) * size_of(view.type));
  for (std::size_t c = 0; view.type == Type::i8 && c < bytes.size(); ++c)
    bytes[c] = view.zero_point[c % view.zero_point.size()];
  return bytes;
}

/// What kernels/filter.cl needs. Vectors of a group's channels start at multiples of these steps.
void bind_filter(Kernel& kernel, const Filter& filter, std::int64_t input_step, std::int64_t output_step) {
  kernel.define_window(filter.window, filter.input);
  kernel.define_activation(filter.activation);
  kernel.define("ARITHMETIC", filter.is_floating()                    ? "FLOATING"
                              : filter.arithmetic == Arithmetic::int8 ? "INT8"
                                                                      : "BINARY");
  kernel.define("GROUPS", filter.groups);
  kernel.define("TRANSPOSED", filter.transposed);
  kernel.define("PADDED", reads_padding(filter));
  kernel.define("SCALED", !filter.multiplier.empty());
  kernel.define("HAS_RESIDUAL", filter.residual.has_value());
  kernel.define("ACTIVATE_LAST", filter.activate_last);

  const std::int64_t row = table_row(filter.output.dims[1]);
  std::vector<float> terms(row, 0);
  terms.resize(2 * row, 1);
  std::copy(filter.bias.begin(), filter.bias.end(), terms.begin());
  std::copy(filter.multiplier.begin(), filter.multiplier.end(), terms.begin() + row);
  kernel.define("TERMS_ROW", row);
  kernel.table("terms", "float", terms);
  kernel.table("padding", "char", zero_pixel(filter.input));
  kernel.input("in", filter.input, 1, input_step);
  kernel.output("out", filter.output, 1, output_step);
  if (filter.residual)
    kernel.input("residual", *filter.residual, 1, output_step);
  else
    kernel.alias("residual", "out");
}

/// The layout that kernels/products.cl describes. With `in_words`, a unit's weights for one output are
/// adjacent.
template <class Number>
std::vector<Number> pack(const std::vector<Number>& weights, const Filter& filter, const Tiling& tiling,
                         std::int64_t packed_units, bool in_words) {
  const std::int64_t inputs = filter.group_inputs(), outputs = filter.group_outputs(), taps = filter.taps();
  const std::int64_t width = tiling.tile_channels, unit = tiling.unit;
  const std::int64_t tiles = ceil_div(outputs, width), panel = packed_units * unit * width;
  std::vector<Number> packed(filter.groups * tiles * panel);
  const Number* from = weights.data();
  for (std::int64_t output = 0; output < filter.groups * outputs; ++output) {
    const std::int64_t own = output % outputs, column = own % width;
    Number* to =
        packed.data() + (output / outputs * tiles + own / width) * panel + column * (in_words ? unit : 1);
    for (std::int64_t tap = 0; tap < taps; ++tap)
      for (std::int64_t first = 0; first < inputs; first += unit, to += unit * width)
        for (std::int64_t i = 0; i < unit && first + i < inputs; ++i) to[in_words ? i : i * width] = *from++;
  }
  return packed;
}

void bind_weights(Kernel& kernel, const Filter& filter, const Tiling& tiling) {
  const std::int64_t units =
      round_up(filter.taps() * ceil_div(filter.group_inputs(), tiling.unit), std::max(tiling.step_units, 1));
  const bool halves = filter.input.type == Type::f16;
  kernel.define("PACKED_UNITS", units);
  kernel.define("HALF_WEIGHTS", halves);
  if (!filter.is_floating())
    return kernel.table("weights", "char", pack(*filter.codes, filter, tiling, units, true));
  const std::vector<float> packed = pack(*filter.weights, filter, tiling, units, false);
  if (!halves) return kernel.table("weights", "char", packed);
  std::vector<std::uint16_t> rounded(packed.size());
  std::transform(packed.begin(), packed.end(), rounded.begin(), float_to_half);
  kernel.table("weights", "char", rounded);
}

Kernel product_kernel(const Filter& filter, const Tiling& tiling, const char* dot, const Target& target) {
  Kernel kernel(target, {"filter", "dot", "products", tiling.is_direct() ? "conv_direct" : "conv_tiled"},
                tiling.lanes);
  const bool grouped = filter.groups > 1;
  bind_filter(kernel, filter, grouped ? filter.group_inputs() : 0, grouped ? filter.group_outputs() : 0);
  bind_weights(kernel, filter, tiling);
  kernel.define(dot, "");
  kernel.define("ARITHMETIC_IS_FLOATING", filter.is_floating());
  kernel.define("GROUP_INPUTS", filter.group_inputs());
  kernel.define("GROUP_OUTPUTS", filter.group_outputs());
  kernel.define("TILE_PIXELS", tiling.tile_pixels);
  kernel.define("TILE_CHANNELS", tiling.tile_channels);
  kernel.define("ITEM_PIXELS", tiling.item_pixels);
  kernel.define("ITEM_VECTORS", tiling.item_vectors);
  kernel.define("UNIT", tiling.unit);
  if (!tiling.is_direct()) {
    const int units_across_banks = filter.is_floating() ? 8 : 32;
    kernel.define("STEP_UNITS", tiling.step_units);
    kernel.define("SKEW", units_across_banks / tiling.step_units);
  }
  const std::vector<std::int64_t>& dims = filter.output.dims;
  kernel.walk({{3, dims[3]}, {2, dims[2]}, {0, dims[0]}});
  kernel.group(tiling.group_size(), tiling.tile_pixels,
               filter.groups * ceil_div(filter.group_outputs(), tiling.tile_channels));
  return kernel;
}

Kernel depthwise_kernel(const Filter& filter, int columns, const Target& target) {
  const int lanes = target.lanes_for(filter.groups);
  const std::int64_t row = round_up(filter.groups, lanes), taps = filter.taps();
  std::vector<float> weights(taps * row);
  for (std::int64_t i = 0; i < taps * filter.groups; ++i)
    weights[i % taps * row + i / taps] =
        filter.is_floating() ? (*filter.weights)[i] : static_cast<float>((*filter.codes)[i]);

  Kernel kernel(target, {"filter", "depthwise"}, lanes);
  bind_filter(kernel, filter, 0, 0);
  kernel.table("weights", "float", weights);
  kernel.define("WEIGHTS_ROW", row);
  kernel.define("COLUMNS", columns);
  const std::vector<std::int64_t>& dims = filter.output.dims;
  kernel.walk({{1, dims[1], lanes}, {3, dims[3], columns}, {2, dims[2]}, {0, dims[0]}});
  return kernel;
}

std::string tuning_key(const Filter& filter, int batch) {
  const Window& w = filter.window;
  const std::vector<std::int64_t>&in = filter.input.dims, &out = filter.output.dims;
  return fmt::format("{}{} to {} batch {} {}x{}x{} to {}x{}x{} window {}x{}/{}x{} groups {}",
                     filter.transposed ? "de" : "", filter.name(), to_string(filter.output.type),
                     batch * in[0], in[1], in[2], in[3], out[1], out[2], out[3], w.height, w.width,
                     w.stride_y, w.stride_x, filter.groups);
}

Task filter_task(Filter given, const Planning& planning) {
  // So many products of -128 and -128 still sum exactly in a float.
  constexpr int kMaxDepthwiseTaps = 1024;
  const auto filter = std::make_shared<const Filter>(std::move(given));
  const Target target = planning.target();
  Task task{{}, tuning_key(*filter, planning.batch)};
  if (filter->group_inputs() == 1 && filter->group_outputs() == 1 && filter->taps() <= kMaxDepthwiseTaps) {
    for (const int columns : {4, 5, 3, 2, 1})
      if (filter->output.dims[3] % columns == 0)
        task.candidates.push_back({fmt::format("depthwise_{}", columns),
                                   [=] { return depthwise_kernel(*filter, columns, target); }});
    return task;
  }
  const Product product{pixel_count(filter->output) * planning.batch,
                        filter->group_inputs(),
                        filter->group_outputs(),
                        filter->taps(),
                        filter->groups,
                        filter->is_floating()};
  const DotProduct dot = product.floating ? DotProduct{"DOT_PLAIN", "fma"} : planning.context.dot_product();
  for (const Tiling& tiling : rank_tilings(product, target))
    task.candidates.push_back(
        {tiling.name(), [=] { return product_kernel(*filter, tiling, dot.macro, target); }, dot.name});
  return task;
}

}  // namespace

Task conv_task(const Conv& conv, const Planning& planning) { return filter_task({conv, false}, planning); }

Task deconv_task(const Deconv& deconv, const Planning& planning) {
  Conv conv{deconv.input, deconv.output, std::nullopt, deconv.window, deconv.groups};
  conv.weights = deconv.weights;
  conv.bias = deconv.bias;
  conv.activation = deconv.activation;
  return filter_task({conv, true}, planning);
}

}  // namespace saccade::hal::opencl
