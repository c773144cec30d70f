#include "runtime/load/load.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/files.h"
#include "base/join.h"
#include "base/log.h"
#include "runtime/engine/classifier.h"
#include "runtime/formats/caffe/import.h"
#include "runtime/formats/caffe/quantisation.h"
#include "runtime/formats/common/model_files.h"
#include "runtime/formats/darknet/import.h"
#include "runtime/formats/onnx/import.h"
#include "runtime/formats/sac/sac.h"
#include "runtime/graph/builder.h"
#include "runtime/graph/cell_alignment.h"
#include "runtime/load/card.h"
#include "runtime/load/catalogue.h"
#include "runtime/load/model_options.h"
#include "runtime/load/option_table.h"
#include "runtime/passes/passes.h"
#include "runtime/synthetic/random_weights.h"

namespace saccade::load {
namespace {

enum class Format { darknet, caffe, onnx, sac, card };

std::string stem_of(const std::string& path) {
  return path.substr(0, path.size() - extension_of(path).size());
}

/// Browsers and Notepad add .txt to a text file's name.
std::string without_txt(const std::string& path) {
  return extension_of(path) == ".txt" ? stem_of(path) : path;
}

std::string advice_for(const std::string& extension) {
  if (extension == ".weights")
    return "these are Darknet weights: give the .cfg as the model, and this as its weights";
  if (extension == ".caffemodel")
    return "these are Caffe weights: give the .prototxt as the model, and this as its weights";
  if (extension == ".pt" || extension == ".pth")
    return "this is a PyTorch checkpoint: export it to ONNX first";
  if (extension == ".engine" || extension == ".trt" || extension == ".plan") {
    return "this is a TensorRT engine: give the ONNX file that it was built from";
  }
  return "a model is a .cfg, .prototxt, .onnx or .sac file, a .yaml card, or a name from `saccade models "
         "list`";
}

Format format_of(const std::string& path) {
  const std::string extension = extension_of(path);
  const std::string text_extension = extension_of(without_txt(path));
  if (text_extension == ".cfg") return Format::darknet;
  if (text_extension == ".prototxt") return Format::caffe;
  if (extension == ".onnx") return Format::onnx;
  if (extension == ".sac") return Format::sac;
  if (text_extension == ".yaml" || text_extension == ".yml") return Format::card;
  std::error_code ignored;
  const char* state = std::filesystem::is_directory(path, ignored) ? "this is a folder; "
                      : formats::file_exists(path)                 ? ""
                                                                   : "there is no such file; ";
  throw InputError(fmt::format("{}: {}{}", path, state, advice_for(extension)));
}

/// Empty where the model is to have none from a file.
std::string find_weights(const ModelOptions& options, Format format, formats::LoadOptions::Weights need) {
  if (format != Format::darknet && format != Format::caffe) {
    if (options.weights.empty()) return "";
    throw InputError(
        fmt::format("{} holds its own weights, so {} cannot be used", options.model, options.weights));
  }
  if (need == formats::LoadOptions::Weights::random) return "";
  if (!options.weights.empty()) return options.weights;
  const std::string extension = format == Format::darknet ? ".weights" : ".caffemodel";
  const std::string stem = stem_of(without_txt(options.model));
  if (formats::file_exists(stem + extension)) return stem + extension;
  const std::vector<std::string> candidates = formats::siblings_of(options.model, extension);
  for (const std::string& path : candidates)
    if (stem_of(path) == stem) return path;
  if (need == formats::LoadOptions::Weights::optional) return "";
  throw InputError(fmt::format("{}: its weights, {}, are not there. Name them with --weights; {}",
                               options.model, stem + extension,
                               candidates.empty() ? "no " + extension + " file is beside it"
                                                  : "the candidates beside it are " + join(candidates)));
}

Model import(Format format, const formats::ImportRequest& request) {
  switch (format) {
    case Format::darknet: return darknet::import_model(request);
    case Format::caffe: return caffe::import_model(request);
    case Format::onnx: return onnx::import_model(request);
    case Format::sac: return sac::read_sac(request.path);
    case Format::card: break;
  }
  throw InputError(request.path + ": a card's path should be a model, not another card");
}

void keep_tensors(Model& model, const std::vector<std::string>& names) {
  std::vector<ValueId>& outputs = model.graph.outputs;
  for (const std::string& name : names) {
    const ValueId value = find_value(model.graph, name);
    if (value == kNoValue) {
      throw InputError(
          fmt::format("{} has no tensor '{}'; `saccade inspect` lists its layers", model.path, name));
    }
    if (std::count(outputs.begin(), outputs.end(), value) == 0) outputs.push_back(value);
  }
}

/// People change the size in a .cfg, too. An SSD's own size is seldom a multiple of its strides.
void doubt_own_size(const Model& model) {
  if (!model.own_size || model.family != "Darknet") return;
  if (const std::string why = why_misplaced(model.graph, *model.head); !why.empty())
    log::warn("{}: {}, so boxes are misplaced unless it was trained at this size", model.path, why);
}

void resize_as_requested(Model& model, Format format, const formats::ImportRequest& request) {
  const bool random = !model.has_weights && request.load.weights == formats::LoadOptions::Weights::random;
  if (model.head && request.load.for_detection && !random)
    model.own_size = model.own_size.value_or(input_size(model.graph));
  else
    model.own_size.reset();
  const std::vector<Shape>& shapes = request.load.input_shapes;
  refuse_misplaced_boxes(model, model.graph);  // An importer may have taken the size already.
  if (shapes.empty() && request.width != 0) set_input_size(model, request.width, request.height);
  if (format == Format::sac && !shapes.empty() && shapes[0].size() == 4) {
    set_input_size(model, static_cast<int>(shapes[0][3]), static_cast<int>(shapes[0][2]));
  }
}

}  // namespace

Model load_model(const ModelOptions& options, const formats::LoadOptions& load) {
  if (options.model.empty()) throw InputError("no model was named");
  check_options(options);
  const std::string named = formats::file_exists(options.model)
                                ? options.model
                                : catalogue_card(options.model).value_or(options.model);
  Card card;
  card.options.model = named;
  if (format_of(named) == Format::card) {
    formats::check_download(named);
    card = read_card(named);
    if (!formats::file_exists(card.options.model)) {
      throw InputError(
          fmt::format("{}: the model that this card names, {}, is not there", named, card.options.model));
    }
  }
  const ModelOptions merged = over(options, card.options);
  const Format format = format_of(merged.model);
  if (!card.head.empty() && format != Format::onnx) {
    throw InputError(fmt::format("{}: `head` is only for ONNX files, and {} says for itself what its head is",
                                 named, merged.model));
  }
  formats::check_download(merged.model);
  const auto [width, height] = parse_size(merged.size).value_or(std::pair(0, 0));
  const formats::ImportRequest request{merged.model,
                                       find_weights(merged, format, load.weights),
                                       width,
                                       height,
                                       load,
                                       card.head,
                                       merged.precision == "int8"};
  if (!request.weights.empty()) formats::check_download(request.weights);

  Model model = import(format, request);
  model.path = merged.model;
  model.options = merged;
  model.options.model = options.model;  // A command that we suggest must name the card, if there is one.
  model.has_weights = format == Format::onnx || format == Format::sac || !request.weights.empty();
  if (card.quantisation) in_file(named, [&] { caffe::read_quantisation(*card.quantisation, model); });
  keep_tensors(model, load.keep);
  in_file(model.path, [&] {
    check_shapes(model.graph, model.head);
    if (load.optimise && format != Format::sac) passes::optimise(model);
    if (format != Format::sac)
      check_finite_weights(model.graph);  // Folding can overflow, or take a negative root.
  });
  resize_as_requested(model, format, request);
  if (model.head && load.for_detection) {
    doubt_own_size(model);
    apply_detector_options(model, card, load.weights == formats::LoadOptions::Weights::required);
  }
  if (const int classes = load.or_classifier ? engine::classifier_classes(model) : 0; classes > 0)
    apply_classifier_options(model, classes, card);
  if (!model.has_weights && load.weights == formats::LoadOptions::Weights::random) {
    in_file(model.path, [&] { synthetic::randomise_weights(model, load.seed); });
    if (model.head) synthetic::aim_random_head(model);
  }
  return model;
}

}  // namespace saccade::load
