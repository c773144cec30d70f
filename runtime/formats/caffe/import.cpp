// A Caffe .prototxt and its .caffemodel as a Model.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/files.h"
#include "base/log.h"
#include "runtime/formats/caffe/detection_rows.h"
#include "runtime/formats/caffe/import.h"
#include "runtime/formats/caffe/quantisation.h"
#include "runtime/formats/caffe/ssd.h"
#include "runtime/formats/common/model_files.h"

namespace saccade::caffe {
namespace {

const Translators& translators() {
  static const Translators kAll = [] {
    Translators all = learned_layers();
    all.merge(arithmetic_layers());
    all.merge(shaping_layers());
    return all;
  }();
  return kAll;
}

/// The type or feature of a layer that saccade lacks; empty when there is none.
std::string unsupported_part(const LayerSpec& layer) {
  const Message& message = *layer.message;
  const Message& priors = message["prior_box_param"];
  const std::string pool = message["pooling_param"].text("pool");
  if (layer.type == "DetectionOutput") {
    if (layer.bottoms.size() > 4) return "DetectionOutput with refined priors";
    return message["detection_output_param"].flag("share_location", true)
               ? ""
               : "DetectionOutput with share_location: false";
  }
  if (layer.type == "PriorBox") {
    for (const char* field : {"width", "fixed_size", "density", "offset_w"}) {
      if (priors.has(field)) return fmt::format("PriorBox with {}", field);
    }
    return "";
  }
  if (layer.type == "Silence") return "";
  if (translators().count(layer.type) == 0) return layer.type.empty() ? "no type" : layer.type.substr(0, 60);
  if (pool == "STOCHASTIC" || pool == "2") return "Pooling with pool: STOCHASTIC";
  if (layer.tops.size() > 1 && layer.type != "Slice" && layer.type != "Split")
    return layer.type + " with several tops";
  if (layer.type == "Upsample" && layer.bottoms.size() > 1) return "Upsample with a mask";
  if (message["convolution_param"].integer("axis", 1) != 1) return layer.type + " along another axis";
  return "";
}

/// The mean of each channel of a mean image; empty when its file is not to be found.
std::vector<float> mean_of_file(const std::string& prototxt, const std::string& name) {
  for (const std::string& path : {formats::beside(prototxt, name),
                                  formats::beside(prototxt, name.substr(name.find_last_of('/') + 1))}) {
    if (!formats::file_exists(path)) continue;
    const Blob blob = read_binaryproto(path);
    const std::size_t channels = blob.shape.size() >= 3 && blob.shape[blob.shape.size() - 3] == 3 ? 3 : 1;
    const std::size_t area = blob.numbers.size() / channels;
    std::vector<float> mean;
    for (std::size_t c = 0; c < channels && area > 0; ++c) {
      const float* plane = &blob.numbers[c * area];
      mean.push_back(
          static_cast<float>(std::accumulate(plane, plane + area, 0.) / static_cast<double>(area)));
    }
    return mean;
  }
  return {};
}

void read_preprocessing(const Message* transform, Model& model) {
  Preprocessing& preprocessing = model.preprocessing;
  preprocessing.bgr = true;
  if (transform == nullptr) {
    model.preprocessing_doubt =
        "it does not say how to prepare images, so they are BGR, 0 to 255, stretched, with no mean taken "
        "off. "
        "If it was trained otherwise, give --mean, --scale and --channels";
    return;
  }
  std::vector<float> mean = transform->numbers("mean_value");
  if (const std::string file = transform->text("mean_file"); !file.empty()) {
    mean = mean_of_file(model.path, file);
    if (mean.empty())
      model.preprocessing_doubt = fmt::format("its mean_file, {}, is not beside it: give --mean", file);
  }
  if (!std::all_of(mean.begin(), mean.end(), [](float x) { return std::isfinite(x); }))
    throw InputError("its mean_file holds a NaN or an infinity");
  for (std::size_t c = 0; c < 3 && !mean.empty(); ++c) preprocessing.mean[c] = mean[c % mean.size()];
  preprocessing.scale.fill(transform->number("scale", 1));
  if (preprocessing.scale[0] == 0)
    throw InputError(fmt::format("line {}: scale should not be 0", (*transform)["scale"].line));
  const Message& resize = (*transform)["resize_param"];
  enum { kWarp = 1, kFitSmall, kFitLarge };
  const auto mode =
      resize.choice("resize_mode", {"", "WARP", "FIT_SMALL_SIZE", "FIT_LARGE_SIZE_AND_PAD"}, kWarp);
  if (mode == kFitSmall) {
    log::warn(
        "{}: FIT_SMALL_SIZE shapes the input like each picture, but here it has one size: give a --size of "
        "your pictures' shape",
        model.path);
  } else if (mode == kFitLarge) {
    preprocessing.fit = hal::Preprocess::Fit::letterbox;
    preprocessing.fill = resize.number("pad_value", 0);
  }
}

class Importer {
 public:
  Importer(const Net& net, const formats::ImportRequest& request, const Parameters& parameters)
      : net_(net), request_(request), parameters_(parameters), builder_(model_.graph) {}

  Model run() {
    model_.path = request_.path;
    model_.lifted_layers = net_.dropped;
    for (std::size_t i = 0; i < net_.inputs.size(); ++i) {
      bind(net_.inputs[i].name, {builder_.input(net_.inputs[i].name, input_shape(i))});
    }
    const Shape& stated = net_.inputs[0].shape;
    const bool guessed =
        stated.size() == 4 && stated[3] == 0 && request_.width == 0 && request_.load.input_shapes.empty();
    const std::string doubt =
        guessed ? fmt::format("it states no input size, so give --size; at {0}x{0}, ", formats::kDefaultSize)
                : "";
    for (const LayerSpec& spec : net_.layers) {
      in_file(fmt::format("{}layer '{}' at line {}", doubt, spec.name, spec.message->line),
              [&] { add(spec); });
    }
    choose_outputs();
    model_.family = model_.head || model_.finish ? "Caffe SSD" : "Caffe";
    if (!model_.head) {
      model_.why_no_head =
          "it has no DetectionOutput layer, so it is not a detector; `saccade infer` runs it";
    }
    read_preprocessing(net_.transform, model_);
    return std::move(model_);
  }

 private:
  /// What a blob's name stands for at present. Prior boxes stay a rule until something needs their numbers.
  struct Binding {
    ValueId value = kNoValue;
    std::vector<PriorBoxes> priors;
    bool read = false;
  };

  Shape input_shape(std::size_t index) {
    Shape shape = net_.inputs[index].shape;
    if (shape.size() == 4) {
      if (shape[1] == 0)
        shape[1] = index < request_.load.input_shapes.size() && request_.load.input_shapes[index].size() == 4
                       ? request_.load.input_shapes[index][1]
                       : channels_of_first_layer();
      if (shape[2] == 0 || shape[3] == 0) shape[2] = shape[3] = formats::kDefaultSize;
      if (index == 0) model_.own_size = {shape[2], shape[3]};
    }
    return formats::requested_shape(request_, index, shape);
  }

  std::int64_t channels_of_first_layer() const {
    const LayerSpec& first = net_.layers.front();
    const std::vector<Blob>* blobs = first.type == "Convolution" ? parameters_.stored(first.name) : nullptr;
    return blobs != nullptr && blobs->front().shape.size() == 4 && blobs->front().shape[1] == 1 ? 1 : 3;
  }

  void bind(const std::string& name, Binding binding) {
    if (blobs_.insert_or_assign(name, std::move(binding)).second) order_.push_back(name);
  }

  Binding& bottom(const std::string& name) {
    const auto found = blobs_.find(name);
    if (found == blobs_.end()) throw InputError(fmt::format("no earlier layer writes its bottom '{}'", name));
    found->second.read = true;
    return found->second;
  }

  ValueId value_of(const std::string& name) {
    Binding& binding = bottom(name);
    if (binding.value == kNoValue) {
      binding.value = add_prior_tensor(builder_, name, binding.priors);
      model_.why_fixed_size = fmt::format("the prior boxes in '{}' were computed for one size", name);
    }
    return binding.value;
  }

  Layer layer_of(const LayerSpec& spec, std::size_t inputs) {
    Layer layer{spec, spec.name, {}, builder_, parameters_, model_.why_fixed_size};
    for (std::size_t i = 0; i < inputs; ++i) layer.inputs.push_back(value_of(spec.bottoms[i]));
    return layer;
  }

  /// The prior boxes that a layer makes or joins; none for any other layer.
  std::vector<PriorBoxes> priors_from(const LayerSpec& spec) {
    if (spec.type == "PriorBox") return {read_prior_boxes(layer_of(spec, spec.bottoms.size()))};
    std::vector<PriorBoxes> joined;
    for (std::size_t i = 0; spec.type == "Concat" && i < spec.bottoms.size(); ++i) {
      const std::vector<PriorBoxes>& part = bottom(spec.bottoms[i]).priors;
      constexpr std::size_t kMaxLevels = 64;
      if (part.empty() || joined.size() + part.size() > kMaxLevels) return {};
      joined.insert(joined.end(), part.begin(), part.end());
    }
    return joined;
  }

  void add_detection_output(const LayerSpec& spec) {
    if (spec.bottoms.size() < 3 || bottom(spec.bottoms[2]).priors.empty()) {
      throw InputError("its bottoms should be locations, confidences, and the boxes of PriorBox layers");
    }
    if (model_.head || model_.finish) throw InputError("a network can have only one DetectionOutput");
    const Layer layer = layer_of(spec, 2);
    const std::vector<PriorBoxes>& priors = bottom(spec.bottoms[2]).priors;
    if (request_.load.for_detection) {
      model_.head = read_detection_output(layer, priors);
    } else {
      model_.finish = [path = request_.path, rows = add_detection_rows(layer, priors, request_.load.keep)](
                          std::vector<FloatTensor> outputs, int samples) {
        return in_file(path, [&] { return rows(std::move(outputs), samples); });
      };
    }
  }

  void add(const LayerSpec& spec) {
    if (spec.bottoms.empty() || (spec.tops.empty() && spec.type != "Silence"))
      throw InputError("it lacks a bottom or a top");
    const std::size_t first_node = model_.graph.nodes.size();
    if (spec.type == "Silence") {
      for (const std::string& name : spec.bottoms) bottom(name);
    } else if (spec.type == "DetectionOutput") {
      add_detection_output(spec);
    } else if (std::vector<PriorBoxes> priors = priors_from(spec); !priors.empty()) {
      bind(spec.tops[0], {kNoValue, std::move(priors)});
    } else {
      ValueId value = translators().at(spec.type)(layer_of(spec, spec.bottoms.size()));
      for (const std::string& top : spec.tops) {
        model_.graph.values[value].name = top;
        bind(top, {value++});
      }
    }
    const std::vector<Node>& nodes = model_.graph.nodes;
    const auto is_named = [&](const Node& node) { return node.name == spec.name; };
    if (std::none_of(nodes.begin() + static_cast<std::ptrdiff_t>(first_node), nodes.end(), is_named)) {
      model_.lifted_layers.push_back(spec.name);
    }
  }

  /// Caffe's outputs are the blobs that nothing reads.
  void choose_outputs() {
    std::vector<ValueId>& outputs = model_.graph.outputs;
    if (model_.head) {
      outputs = values_of(*model_.head);
    } else {
      for (const std::string& name : order_) {
        if (!blobs_[name].read) outputs.push_back(value_of(name));
      }
    }
    for (const std::string& name : request_.load.keep) {
      if (blobs_.count(name) != 0) value_of(name);  // Prior boxes need numbers to be kept.
    }
  }

  const Net& net_;
  const formats::ImportRequest& request_;
  const Parameters& parameters_;
  Model model_;
  GraphBuilder builder_;
  std::map<std::string, Binding> blobs_;
  std::vector<std::string> order_;
};

}  // namespace

Model import_model(const formats::ImportRequest& request) {
  const std::string text = read_text(request.path);
  const Message root = in_file(request.path, [&] { return parse_prototxt(text); });
  const Net net = in_file(request.path, [&] { return deploy_form(root); });
  Unsupported unsupported;
  for (const LayerSpec& layer : net.layers) {
    const std::string part = in_file(request.path, [&] { return unsupported_part(layer); });
    if (!part.empty()) unsupported.add(layer.name, part);
  }
  unsupported.throw_if_any(request.path);

  const Parameters parameters(request.weights);
  return in_file(request.path, [&] {
    Model model = Importer(net, request, parameters).run();
    if (root.flag("quantize", false)) read_quantisation(root["net_quantization_param"], model);
    return model;
  });
}

}  // namespace saccade::caffe
