#include "runtime/formats/caffe/net.h"

#include <fmt/core.h>

#include <algorithm>
#include <climits>
#include <map>
#include <set>

#include "saccade/error.h"

namespace saccade::caffe {
namespace {

bool ends_with(const std::string& text, const std::string& end) {
  return text.size() >= end.size() && text.compare(text.size() - end.size(), end.size(), end) == 0;
}

/// INNER_PRODUCT to InnerProduct.
std::string current_type(const std::string& old) {
  static const std::map<std::string, std::string> kIrregular{
      {"RELU", "ReLU"},     {"LRN", "LRN"}, {"TANH", "TanH"}, {"ABSVAL", "AbsVal"},
      {"ARGMAX", "ArgMax"}, {"MVN", "MVN"}, {"BNLL", "BNLL"}, {"SOFTMAX_LOSS", "SoftmaxWithLoss"}};
  if (kIrregular.count(old) != 0) return kIrregular.at(old);
  std::string type;
  char previous = '_';
  for (const char c : old) {
    if (c != '_') type += previous != '_' && c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
    previous = c;
  }
  return type;
}

bool is_test(const Message& message) { return message.choice("phase", {"TRAIN", "TEST"}, 1) == 1; }

/// The network's `state`, which its layers' rules are held against.
struct State {
  std::set<std::string> stages;
  int level;
};

bool meets(const Message& rule, const State& state) {
  const auto is_set = [&](const std::string& stage) { return state.stages.count(stage) != 0; };
  const std::vector<std::string> wanted = rule.texts("stage");
  const std::vector<std::string> barred = rule.texts("not_stage");
  const int level = state.level;
  return is_test(rule) && level >= rule.integer("min_level", INT_MIN) &&
         level <= rule.integer("max_level", INT_MAX) && std::all_of(wanted.begin(), wanted.end(), is_set) &&
         std::none_of(barred.begin(), barred.end(), is_set);
}

bool is_included(const Message& layer, const State& state) {
  const auto any = [&](const char* kind) {
    const std::vector<const Message*> rules = layer.all(kind);
    return std::any_of(rules.begin(), rules.end(), [&](const Message* rule) { return meets(*rule, state); });
  };
  if (layer.has("include") && layer.has("exclude")) {
    throw InputError(fmt::format("line {}: a layer cannot have both include and exclude rules", layer.line));
  }
  return layer.has("include") ? any("include") : !any("exclude");
}

Shape shape_of(const Message& shape) {
  const std::vector<int> dims = shape.integers("dim");
  return {dims.begin(), dims.end()};
}

void add_inputs(const std::vector<std::string>& names, const std::vector<const Message*>& shapes,
                const std::vector<int>& legacy_dims, Net& net) {
  constexpr std::size_t kMaxInputs = 256;
  if (net.inputs.size() + names.size() > kMaxInputs)
    throw InputError(fmt::format("it is over the limit of {} inputs", kMaxInputs));
  for (std::size_t i = 0; i < names.size(); ++i) {
    Shape shape(4);
    if (!shapes.empty()) shape = shape_of(*shapes[std::min(i, shapes.size() - 1)]);
    if (legacy_dims.size() >= 4 * i + 4) shape.assign(&legacy_dims[4 * i], &legacy_dims[4 * i] + 4);
    net.inputs.push_back({names[i], shape});
  }
}

/// What a layer that reads a data set says of its images.
Shape image_shape(const Message& layer, const Message& transform) {
  const Message& memory = layer["memory_data_param"];
  const Message& files = layer["image_data_param"];
  const Message& resize = transform["resize_param"];
  const auto side = [&](const std::string& name, const char* crop) {
    for (const int size : {transform.integer("crop_size", 0), transform.integer(crop, 0),
                           resize.integer(name, 0), files.integer("new_" + name, 0)}) {
      if (size != 0) return size;
    }
    return memory.integer(name, 0);
  };
  const bool grey = transform.flag("force_gray", false) || !files.flag("is_color", true);
  return {1, memory.integer("channels", grey ? 1 : 0), side("height", "crop_h"), side("width", "crop_w")};
}

class Deployer {
 public:
  explicit Deployer(const Message& root) {
    add_inputs(root.texts("input"), root.all("input_shape"), root.integers("input_dim"), net_);
  }

  void add(LayerSpec layer) {
    const Message& message = *layer.message;
    if (layer.type == "SoftmaxWithLoss" && !layer.bottoms.empty()) {
      layer = {layer.name, "Softmax", {layer.bottoms[0]}, {"prob"}, &message};
    }
    const bool reads_labels = std::any_of(layer.bottoms.begin(), layer.bottoms.end(),
                                          [&](const std::string& blob) { return absent_.count(blob) != 0; });
    if (layer.type == "Input") {
      add_inputs(layer.tops, message["input_param"].all("shape"), {}, net_);
      if (message.has("transform_param")) net_.transform = &message["transform_param"];
    } else if (ends_with(layer.type, "Data") && layer.bottoms.empty() && !layer.tops.empty()) {
      add_data(layer);
    } else if (reads_labels || ends_with(layer.type, "Loss") || layer.type == "Accuracy" ||
               layer.type == "HDF5Output") {
      absent_.insert(layer.tops.begin(), layer.tops.end());
    } else {
      net_.layers.push_back(std::move(layer));
      return;
    }
    net_.dropped.push_back(layer.name);
  }

  Net take() { return std::move(net_); }

 private:
  /// The first top is the image, and the others are labels.
  void add_data(const LayerSpec& layer) {
    const Message& message = *layer.message;
    absent_.insert(layer.tops.begin() + 1, layer.tops.end());
    if (message["dummy_data_param"].has("shape")) {
      return add_inputs({layer.tops[0]}, message["dummy_data_param"].all("shape"), {}, net_);
    }
    // The oldest files keep these settings in data_param.
    net_.transform = &message[message.has("transform_param") ? "transform_param" : "data_param"];
    net_.inputs.push_back({layer.tops[0], image_shape(message, *net_.transform)});
  }

  Net net_;
  std::set<std::string> absent_;
};

}  // namespace

Net deploy_form(const Message& root) {
  Deployer deployer(root);
  const std::vector<std::string> stages = root["state"].texts("stage");
  const State state{{stages.begin(), stages.end()}, root["state"].integer("level", 0)};
  std::size_t count = 0;
  for (const Message& layer : root.fields) {
    if (layer.name != "layer" && layer.name != "layers") continue;
    if (++count > kMaxNodes) throw InputError(fmt::format("it has more than {} layers", kMaxNodes));
    if (layer.has("layer")) {
      throw InputError(
          "it is in Caffe's first format, of 2013: convert it with Caffe's upgrade_net_proto_text");
    }
    if (!is_included(layer, state)) continue;
    const std::string type = layer.name == "layers" ? current_type(layer.text("type")) : layer.text("type");
    deployer.add({layer.text("name"), type, layer.texts("bottom"), layer.texts("top"), &layer});
  }
  Net net = deployer.take();
  if (root.has("net") || root.has("base_lr"))
    throw InputError("this is a solver: give the network that it names");
  if (net.layers.empty()) throw InputError("it has no layers, so it is not a Caffe network");
  if (net.inputs.empty()) throw InputError("it has no input, and no data layer for the TEST phase");
  return net;
}

}  // namespace saccade::caffe
