// A Darknet .cfg and its .weights as a Model.
#include <fmt/core.h>

#include <algorithm>

#include "base/files.h"
#include "runtime/formats/common/model_files.h"
#include "runtime/formats/darknet/heads.h"
#include "runtime/formats/darknet/import.h"
#include "runtime/formats/darknet/layers.h"

namespace saccade::darknet {
namespace {

std::string name_of(const Section& section, std::size_t index) {
  return fmt::format("{:.40}_{}", section.type(), index);
}

/// Runs `action`, and adds the layer's place to an error from it.
template <class Action>
void at(const Section& section, std::size_t index, const Action& action) {
  try {
    action();
  } catch (const InputError& error) {
    throw InputError(fmt::format("{} at line {}: {}", name_of(section, index), section.line(), error.what()));
  }
}

/// Which layers keep `bin_output`: Darknet clears it wherever something needs the real numbers.
std::vector<bool> binary_outputs(const std::vector<Section>& layers) {
  std::vector<bool> binary;
  for (const Section& section : layers) {
    const auto index = static_cast<int>(binary.size());
    at(section, index, [&] {
      if (section.type() == "route") {
        for (const int source : references(section, "layers", index)) binary[source] = false;
      } else if (section.type() == "shortcut" || section.type() == "sam" ||
                 section.type() == "scale_channels") {
        binary[references(section, "from", index)[0]] = false;
        binary.back() = false;
      }
      binary.push_back(section.flag("bin_output"));
    });
  }
  return binary;
}

void read_input_multipliers(const Section& net, Model& model) {
  if (!net.has("input_calibration")) return;
  constexpr float kUnlisted = 40;
  const std::vector<float> multipliers = net.numbers("input_calibration");
  if (*std::min_element(multipliers.begin(), multipliers.end()) <= 0) {
    throw InputError("input_calibration should hold positive numbers");
  }
  std::size_t index = 0;
  for (Node& node : model.graph.nodes) {
    auto* conv = std::get_if<op::Conv>(&node.op);
    if (conv == nullptr || node.name.rfind("conv_", 0) != 0) continue;
    conv->published_input_multiplier = index < multipliers.size() ? multipliers[index] : kUnlisted;
    ++index;
  }
}

Model translate_network(const Section& net, const std::vector<Section>& layers,
                        const formats::ImportRequest& request, Weights& weights) {
  Model model;
  GraphBuilder builder(model.graph);
  const Shape stated{1, net.channels("channels", 3), net.count("height", formats::kDefaultSize),
                     net.count("width", formats::kDefaultSize)};
  model.own_size = {stated[2], stated[3]};
  ValueId x = builder.input("input", formats::requested_shape(request, 0, stated));
  const std::vector<bool> binary = binary_outputs(layers);
  std::vector<ValueId> outputs;
  for (const Section& section : layers) {
    const std::size_t index = outputs.size();
    const std::string name = name_of(section, index);
    const auto first_new = static_cast<ValueId>(model.graph.values.size());
    at(section, index, [&] {
      x = translate({section, name, x, outputs, builder, weights, binary[index]});
      if (builder.shape(x)[1] > formats::kMaxChannels)
        throw InputError(fmt::format("its {} channels are over the limit of {}", builder.shape(x)[1],
                                     formats::kMaxChannels));
      if (is_head(section)) add_head_level(model, section, name, x);
    });
    if (section.type() == "crop") model.why_fixed_size = name + " takes the middle of one size of input";
    if (x >= first_new) {  // The layer's name belongs to its last value.
      for (ValueId id = first_new; id < x; ++id) {
        if (model.graph.values[id].name == name) model.graph.values[id].name += "/linear";
      }
      model.graph.values[x].name = name;
    }
    if (is_head(section)) model.graph.outputs.push_back(x);
    outputs.push_back(x);
  }
  if (!model.head) {
    model.graph.outputs = {x};
    model.why_no_head =
        "it has no [yolo] or [region] layer, so it is not a detector; `saccade infer` runs it";
  } else if (request.load.for_detection) {
    model.graph.outputs = values_of(*model.head);
  } else {
    model.head.reset();
  }
  read_input_multipliers(net, model);
  model.family = "Darknet";
  model.preprocessing.fit =
      net.flag("letter_box") ? hal::Preprocess::Fit::letterbox : hal::Preprocess::Fit::stretch;
  model.preprocessing.fill = 127.5F;
  model.preprocessing.scale.fill(1.F / 255);
  return model;
}

}  // namespace

Model import_model(const formats::ImportRequest& request) {
  const std::string text = read_text(request.path);
  std::vector<Section> layers = in_file(request.path, [&] { return parse_cfg(text); });
  const Section net = layers.front();
  layers.erase(layers.begin());

  Unsupported unsupported;
  for (std::size_t i = 0; i < layers.size(); ++i) {
    const std::string part = in_file(request.path, [&] { return unsupported_part(layers[i]); });
    if (!part.empty())
      unsupported.add(fmt::format("{} (line {})", name_of(layers[i], i), layers[i].line()), part);
  }
  unsupported.throw_if_any(request.path);

  // A first translation without weights learns how long their file must be.
  Weights weights;
  const auto translate = [&] { return translate_network(net, layers, request, weights); };
  Model model = in_file(request.path, translate);
  if (request.weights.empty()) return model;
  weights = Weights(request.weights, weights.taken(), request.path);
  return in_file(request.path, translate);
}

}  // namespace saccade::darknet
