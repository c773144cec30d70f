#include "runtime/formats/darknet/layers.h"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/formats/darknet/activations.h"
#include "saccade/error.h"

namespace saccade::darknet {
namespace {

using Binary = hal::Binary::Kind;
using Unary = hal::Unary::Kind;

void read_strides(const Section& section, hal::Window& window) {
  const int stride = section.count("stride", 1);
  window.stride_y = section.count("stride_y", stride);
  window.stride_x = section.count("stride_x", stride);
}

/// Output channel g is the largest of channels g, g + out_channels, and so on.
ValueId pool_channels(const Layer& layer) {
  const std::int64_t channels = layer.builder.shape(layer.input)[1];
  const int count = layer.section.count("out_channels", 1);
  if (count == 1)
    return layer.builder.add(layer.name, op::Reduce{hal::Reduce::Kind::max, {1}}, {layer.input});
  if (channels % count != 0)
    throw InputError(fmt::format("out_channels={} does not divide {}", count, channels));
  ValueId largest = layer.builder.slice(layer.name + "/0", layer.input, 1, 0, count);
  for (std::int64_t first = count; first < channels; first += count) {
    const std::string name = fmt::format("{}/{}", layer.name, first);
    largest = layer.builder.binary(name + "/max", Binary::max, largest,
                                   layer.builder.slice(name, layer.input, 1, first, first + count));
  }
  return largest;
}

ValueId pool(const Layer& layer) {
  const Section& section = layer.section;
  if (section.flag("maxpool_depth")) return pool_channels(layer);
  op::Pool pool;
  pool.kind = section.type() == "maxpool" ? hal::Pool::Kind::max : hal::Pool::Kind::average;
  const int size = section.count("size", section.count("stride", 1));
  const int padding = section.count("padding", size - 1, 0);  // For both sides together.
  pool.window = {size, size, 1, 1, padding / 2, padding / 2};
  read_own_strides(section, pool.window);
  pool.border.pad_bottom = pool.border.pad_right = padding - padding / 2;
  return blurred(layer, layer.builder.add(layer.name, pool, {layer.input}));
}

ValueId global_pool(const Layer& layer) {
  return layer.builder.add(layer.name, op::Reduce{hal::Reduce::Kind::mean, {2, 3}}, {layer.input});
}

ValueId route(const Layer& layer) {
  std::vector<ValueId> parts = sources(layer, "layers");
  const int groups = layer.section.count("groups", 1);
  const int group = layer.section.count("group_id", 0, 0);
  for (std::size_t i = 0; groups > 1 && i < parts.size(); ++i) {
    const std::int64_t channels = layer.builder.shape(parts[i])[1];
    if (group >= groups || channels % groups != 0) {
      throw InputError(fmt::format("{} channels have no group {} of {}", channels, group, groups));
    }
    const std::string name = parts.size() == 1 ? layer.name : fmt::format("{}/{}", layer.name, i);
    parts[i] =
        layer.builder.slice(name, parts[i], 1, channels / groups * group, channels / groups * (group + 1));
  }
  return parts.size() == 1 ? parts[0] : layer.builder.add(layer.name, op::Concat{1}, parts);
}

/// [sam] and [scale_channels], which differ only in how the previous layer broadcasts.
ValueId product(const Layer& layer) {
  const ValueId x = sources(layer, "from")[0];
  return activated(layer, layer.builder.binary(layer.name, Binary::multiply, x, layer.input), "linear");
}

ValueId upsample(const Layer& layer) {
  const int stride = layer.section.integer("stride", 2);
  float gain = layer.section.number("scale", 1);
  ValueId y = kNoValue;
  if (stride < 0) {
    y = layer.builder.add(
        layer.name, op::Pool{hal::Pool::Kind::average, {-stride, -stride, -stride, -stride}}, {layer.input});
    gain *= static_cast<float>(stride) * static_cast<float>(stride);
  } else {
    op::Resize resize;
    resize.scale_y = resize.scale_x = static_cast<float>(stride);
    y = layer.builder.add(layer.name, resize, {layer.input});
  }
  return gain == 1 ? y : layer.builder.unary(layer.name + "/scaled", Unary::affine, y, gain);
}

/// Reshapes to `dims`, whose rows and columns follow the input's size where they are a whole fraction of it.
ValueId reshape_grid(const Layer& layer, const char* part, ValueId x, Shape dims, int rows, int columns) {
  const Shape input = layer.builder.shape(layer.builder.graph().inputs[0]);
  op::Reshape reshape{std::move(dims)};
  const std::int64_t stride = reshape.dims[rows] > 0 ? input[2] / reshape.dims[rows] : 0;
  if (reshape.dims[rows] * stride == input[2] && reshape.dims[columns] * stride == input[3]) {
    reshape.dims[rows] = op::Reshape::kRows;
    reshape.dims[columns] = op::Reshape::kColumns;
    reshape.stride = static_cast<int>(stride);
  }
  return layer.builder.add(layer.name + part, std::move(reshape), {x});
}

/// [reorg3d] is space-to-depth. [reorg] applies the same shuffle to the input misread as having fewer
/// channels and a larger grid, and YOLOv2 was trained with that.
ValueId reorg(const Layer& layer) {
  const Shape in = layer.builder.shape(layer.input);
  const std::int64_t s = layer.section.count("stride", 1);
  const std::int64_t c = in[1], h = in[2], w = in[3];
  const bool reverse = layer.section.flag("reverse");
  const bool misread = layer.section.type() == "reorg";
  if ((c % (s * s) != 0 && (reverse || misread)) || (!reverse && (h % s != 0 || w % s != 0))) {
    throw InputError(fmt::format("a stride of {} does not divide {}", s, to_string(in)));
  }
  if (reverse) {
    ValueId x = reshape_grid(layer, "/blocks", layer.input, {1, s, s, c / (s * s), h, w}, 4, 5);
    x = layer.builder.add(layer.name + "/shuffled", op::Transpose{{0, 3, 4, 1, 5, 2}}, {x});
    return reshape_grid(layer, "", x, {1, c / (s * s), h * s, w * s}, 2, 3);
  }
  const Shape blocks = misread ? Shape{1, c / (s * s), h, s, w, s} : Shape{1, c, h / s, s, w / s, s};
  ValueId x = reshape_grid(layer, "/blocks", layer.input, blocks, 2, 4);
  x = layer.builder.add(layer.name + "/shuffled", op::Transpose{{0, 3, 5, 1, 2, 4}}, {x});
  return reshape_grid(layer, "", x, {1, c * s * s, h / s, w / s}, 2, 3);
}

ValueId softmax(const Layer& layer) {
  GraphBuilder& builder = layer.builder;
  const int groups = layer.section.count("groups", 1);
  const float temperature = layer.section.number("temperature", 1);
  ValueId x = layer.input;
  if (temperature != 1) x = builder.unary(layer.name + "/cooled", Unary::affine, x, 1 / temperature);
  x = builder.reshape(layer.name + "/groups", x, {1, groups, op::Reshape::kRest});
  x = builder.add(layer.name + "/softmax", op::Softmax{2}, {x});
  return builder.reshape(layer.name, x, {1, op::Reshape::kRest, 1, 1});
}

/// Takes the middle, and unless told not to moves 0..1 to -1..1.
ValueId crop(const Layer& layer) {
  const Shape in = layer.builder.shape(layer.input);
  op::Slice middle;
  for (const auto& [axis, key] : {std::pair{2, "crop_height"}, {3, "crop_width"}}) {
    const std::int64_t size = layer.section.count(key, 1);
    if (size > in[axis]) throw InputError(fmt::format("{}={} is more than its input has", key, size));
    middle.ranges.push_back({axis, (in[axis] - size) / 2, (in[axis] - size) / 2 + size});
  }
  const ValueId y = layer.builder.add(layer.name, middle, {layer.input});
  return layer.section.flag("noadjust")
             ? y
             : layer.builder.unary(layer.name + "/centred", Unary::affine, y, 2, -1);
}

ValueId activation(const Layer& layer) { return activated(layer, layer.input, "linear"); }

ValueId pass_on(const Layer& layer) { return layer.input; }

const Translators& translators() {
  static const Translators kAll = [] {
    Translators all{{"maxpool", pool},      {"local_avgpool", pool}, {"avgpool", global_pool},
                    {"route", route},       {"sam", product},        {"scale_channels", product},
                    {"upsample", upsample}, {"reorg", reorg},        {"reorg3d", reorg},
                    {"softmax", softmax},   {"crop", crop},          {"activation", activation}};
    for (const char* type : {"dropout", "cost", "contrastive", "empty", "yolo", "region", "Gaussian_yolo"})
      all[type] = pass_on;
    all.merge(learned_layers());
    return all;
  }();
  return kAll;
}

bool is_one_of(const std::string& text, std::initializer_list<const char*> choices) {
  return std::find(choices.begin(), choices.end(), text) != choices.end();
}

}  // namespace

std::vector<int> references(const Section& section, const std::string& key, int index) {
  std::vector<int> indices = section.integers(key);
  if (indices.empty()) throw InputError(fmt::format("it has no {}=", key));
  constexpr std::size_t kMaxSources = 64;
  if (indices.size() > kMaxSources)
    throw InputError(fmt::format("{}= is over the limit of {} layers", key, kMaxSources));
  for (int& other : indices) {
    const int written = other;
    if (other < 0) other += index;
    if (other < 0 || other >= index)
      throw InputError(fmt::format("{}={} is not an earlier layer", key, written));
  }
  return indices;
}

std::vector<ValueId> sources(const Layer& layer, const std::string& key) {
  std::vector<ValueId> values;
  for (const int index : references(layer.section, key, static_cast<int>(layer.earlier.size()))) {
    values.push_back(layer.earlier[index]);
  }
  return values;
}

ValueId activated(const Layer& layer, ValueId x, const char* otherwise) {
  return activate(layer.builder, layer.name, layer.section.text("activation", otherwise), x);
}

void read_own_strides(const Section& section, hal::Window& window) {
  if (!section.flag("antialiasing")) read_strides(section, window);
}

ValueId blurred(const Layer& layer, ValueId x) {
  if (!layer.section.flag("antialiasing")) return x;
  const bool box = layer.section.integer("antialiasing", 0) == 2;
  const std::vector<float> taps =
      box ? std::vector<float>{4, 4, 4, 4} : std::vector<float>{1, 2, 1, 2, 4, 2, 1, 2, 1};
  const auto channels = static_cast<int>(layer.builder.shape(x)[1]);
  const int pad = box ? 0 : 1;
  op::Conv blur{channels, channels, {pad + 2, pad + 2, 1, 1, pad, pad}, {pad, pad}};
  read_strides(layer.section, blur.window);
  std::vector<float> weights(taps.size() * channels);
  for (std::size_t i = 0; i < weights.size(); ++i) weights[i] = taps[i % taps.size()] / 16;
  blur.weights = share(std::move(weights));
  blur.bias.resize(channels);
  return layer.builder.add(layer.name + "/blur", std::move(blur), {x});
}

std::string unsupported_part(const Section& section) {
  const auto with = [&](const std::string& key) {
    return fmt::format("[{}] with {}={:.40}", section.type(), key, section.text(key, ""));
  };
  if (translators().count(section.type()) == 0) return fmt::format("[{:.40}]", section.type());
  for (const char* key : {"binary", "sway", "rotate", "stretch", "stretch_sway", "coordconv", "spatial",
                          "background", "classfix"}) {
    if (section.flag(key)) return with(key);
  }
  if (section.has("tree")) return with("tree");
  if (section.text("yolo_point", "center") != "center") return with("yolo_point");
  if (section.integer("coords", 4) != 4) return with("coords");
  if (!is_activation(section.text("activation", "linear"))) return with("activation");
  if (!is_one_of(section.text("weights_type", "none"), {"none", "per_feature", "per_layer", "per_channel"})) {
    return with("weights_type");
  }
  if (!is_one_of(section.text("weights_normalization", "none"), {"none", "relu", "avg_relu", "softmax"})) {
    return with("weights_normalization");
  }
  if (!is_one_of(section.text("nms_kind", "default"), {"default", "greedynms", "diounms"}))
    return with("nms_kind");
  return "";
}

ValueId translate(const Layer& layer) { return translators().at(layer.section.type())(layer); }

}  // namespace saccade::darknet
