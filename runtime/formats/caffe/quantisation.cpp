#include "runtime/formats/caffe/quantisation.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/log.h"

namespace saccade::caffe {
namespace {

int bit_width(const Message& settings, const char* field, int otherwise) {
  const int bits = settings.integer(field, otherwise);
  if (bits < 2 || bits > 32)
    throw InputError(fmt::format("line {}: {} should be 2 to 32", settings[field].line, field));
  return bits;
}

void warn_of_unknown_fields(const Message& settings, const std::string& path) {
  static const std::set<std::string> kKnown{
      "quantize_weights", "quantize_activations", "bitwidth_weights", "bitwidth_activations",
      "power2_scale_weights", "power2_scale_activations", "apply_offset_weights", "apply_offset_activations",
      "power2_range", "range_update_factor", "range_expansion_factor", "ignored_layer_names",
      // These concern training, logging, arithmetic that is exact here, or what saccade's own options choose.
      "precision", "bitwidth_bias", "rounding_scheme", "quantization_start", "display_quantization",
      "update_quantization_param", "insert_quantization_param"};
  for (const Message& field : settings.fields) {
    if (kKnown.count(field.name) == 0)
      log::warn("{}: net_quantization_param has no field '{}'", path, field.name);
  }
}

void keep_in_float(const std::string& layer, Model& model) {
  const std::vector<Node>& nodes = model.graph.nodes;
  const std::vector<std::string>& lifted = model.lifted_layers;
  if (std::any_of(nodes.begin(), nodes.end(), [&](const Node& node) { return node.name == layer; })) {
    model.hints.float_layers.push_back(layer);
  } else if (std::count(lifted.begin(), lifted.end(), layer) == 0) {
    log::warn("{}: ignored_layer_names has '{}', but no layer has that name", model.path, layer);
  }
}

}  // namespace

void read_quantisation(const Message& settings, Model& model) {
  warn_of_unknown_fields(settings, model.path);
  QuantisationHints& hints = model.hints;
  hints.weights_were_codes = false;  // The settings may ask for other codes.
  hints.quantise_weights = settings.flag("quantize_weights", hints.quantise_weights);
  hints.quantise_activations = settings.flag("quantize_activations", hints.quantise_activations);
  hints.weight_bits = bit_width(settings, "bitwidth_weights", hints.weight_bits);
  hints.activation_bits = bit_width(settings, "bitwidth_activations", hints.activation_bits);
  const bool both = settings.flag("power2_range", false);  // caffe-jacinto 0.16's one switch
  hints.power_of_two_weights = settings.flag("power2_scale_weights", both || hints.power_of_two_weights);
  hints.power_of_two_activations =
      settings.flag("power2_scale_activations", both || hints.power_of_two_activations);
  const auto read_flag = [&](const char* field, std::optional<bool>& hint) {
    if (settings.has(field)) hint = settings.flag(field, false);
  };
  read_flag("apply_offset_weights", hints.offset_weights);
  read_flag("apply_offset_activations", hints.offset_activations);
  const auto read_factor = [&](const char* field, std::optional<float>& hint, float most) {
    if (!settings.has(field)) return;
    hint = settings.number(field, 0);
    if (*hint > 0 && *hint <= most) return;
    throw InputError(
        fmt::format("line {}: {} should be above 0 and at most {}", settings[field].line, field, most));
  };
  read_factor("range_update_factor", hints.range_update_factor, 1);
  read_factor("range_expansion_factor", hints.range_expansion_factor, 1000);
  for (const std::string& layer : settings.texts("ignored_layer_names")) keep_in_float(layer, model);
}

}  // namespace saccade::caffe
