#include "runtime/quant/quantise.h"

#include <algorithm>
#include <limits>

#include "base/log.h"
#include "runtime/quant/calibration_set.h"
#include "runtime/quant/published.h"
#include "runtime/quant/rounding.h"
#include "runtime/quant/scales.h"
#include "runtime/quant/search.h"
#include "runtime/quant/simulate.h"
#include "runtime/synthetic/random_weights.h"

namespace saccade::quant {
namespace {

using namespace quant;
using Form = QuantiseReport::Layer::Form;

/// One way to quantise a model.
struct Attempt {
  std::string method;
  Layers layers;  ///< Those that it made INT8, before any was kept in float.
  Compromise result;
};

bool is_finished(const Model& model) { return is_quantised(model.graph) || !model.verdict.empty(); }

void require_original(const Model& model) {
  if (is_finished(model))
    throw InputError(model.path + " is quantised already: start from the original model");
}

Attempt as_published(Model model, int threads) {
  Layers layers = quantise_as_published(model, threads);
  return {"the file's own", std::move(layers), {std::move(model.graph)}};
}

Attempt calibrated(Model model, const Targets& targets, const std::vector<Frame>& frames,
                   GatherOptions options) {
  const Layers layers = quantisable_layers(model);
  if (layers.empty()) throw InputError(model.path + " has no convolution that could run in INT8");
  const std::string beyond = beyond_int8(model.hints);
  options.threads = targets.threads;
  options.correlations = options.correlations && beyond.empty();
  const Statistics statistics = gather_statistics(model, layers, targets.exact, frames, options);
  const std::string method = fmt::format("calibrated on {} frames", frames.size());
  if (!beyond.empty()) {
    log::warn(
        "{} asks for {}, which the INT8 kernels cannot hold: its rounding is simulated in floating point, "
        "and is no faster than float",
        model.path, beyond);
    simulate(model, layers, statistics);
    return {method + ", simulated in floating point", {}, {std::move(model.graph)}};
  }
  choose_scales(model, statistics);
  round_weights(model, layers, statistics, targets.threads);
  return {method, layers, {std::move(model.graph)}};
}

/// Returns whether the limit is met.
bool bring_within_limit(Attempt& attempt, const Model& model, const SelfCheck& check,
                        const QuantiseOptions& options) {
  Compromise& result = attempt.result;
  result.found = check.run(result.graph);
  result.loss = check.loss(result.found);
  if (result.loss > options.max_loss && !attempt.layers.empty()) {
    log::info("the estimated loss is {:.2f} AP with every layer in INT8: looking for the most harmful",
              result.loss);
    result =
        keep_harmful_layers(model, result.graph, attempt.layers, check, options.max_loss, options.progress);
  }
  return result.loss <= options.max_loss;
}

Layers convolutions(const Graph& graph) {
  Layers layers;
  for (std::size_t index = 0; index < graph.nodes.size(); ++index)
    if (std::holds_alternative<op::Conv>(graph.nodes[index].op)) layers.push_back(static_cast<int>(index));
  return layers;
}

QuantiseReport describe(const Model& model, const Attempt& attempt) {
  const Compromise& result = attempt.result;
  QuantiseReport report;
  report.model = model.path;
  report.method = attempt.method;
  std::int64_t all = 0, int8 = 0;
  for (int index = 0; index < static_cast<int>(result.graph.nodes.size()); ++index) {
    const Node& node = result.graph.nodes[index];
    const auto* conv = std::get_if<op::Conv>(&node.op);
    QuantiseReport::Layer layer{node.name, multiply_count(result.graph, node)};
    if (conv == nullptr || !conv->binary) all += layer.multiplies;
    if (conv == nullptr) continue;
    if (conv->int8) layer.form = Form::int8;
    if (conv->binary) layer.form = Form::binary;
    if (std::count(result.kept.begin(), result.kept.end(), index) > 0) layer.form = Form::kept;
    if (result.harm.count(index) > 0) layer.harm = result.harm.at(index);
    if (layer.form == Form::int8) int8 += layer.multiplies;
    report.layers.push_back(std::move(layer));
  }
  report.int8_share = static_cast<double>(int8) / static_cast<double>(std::max<std::int64_t>(all, 1));
  return report;
}

QuantiseReport adopt(Model& model, Attempt attempt, QuantiseReport report) {
  model.graph = std::move(attempt.result.graph);
  model.verdict = verdict_of(report);
  return report;
}

QuantiseReport quantise_unchecked(Model& model, int threads) {
  if (!publishes_scales(model.graph))
    throw InputError(
        fmt::format("{} has no INT8 scales, and there is nothing to calibrate on: give --calibration a "
                    "folder of images, a video or a camera",
                    model.path));
  Attempt attempt = as_published(model, threads);
  QuantiseReport report = describe(model, attempt);
  report.why_not_verified = "there were no frames to check it on";
  return adopt(model, std::move(attempt), std::move(report));
}

std::string why_unverifiable(const Model& model, const SelfCheck& check, std::size_t frames) {
  if (!model.head) return "the model has no detection head";
  for (const int layer : convolutions(model.graph))
    if (std::get<op::Conv>(model.graph.nodes[layer].op).binary)
      return "in XNOR layers even a harmless change flips signs and moves every box, so only `saccade eval` "
             "can tell";
  if (check.detections() >= SelfCheck::kMinDetections) return {};
  return fmt::format("the float model finds {} objects in the {} held-out frames, and an estimate needs {}",
                     check.detections(), frames, SelfCheck::kMinDetections);
}

void log_report(const QuantiseReport& report) {
  const std::string line =
      fmt::format("quantised: {:.1f}% of multiplies in INT8, {} layers kept in float; scales {}",
                  100 * report.int8_share, report.kept_layers().size(), report.method);
  if (report.checked_frames == 0)
    log::info("{}", line);
  else if (report.loss)
    log::info("{}; {}. `saccade quantize` does this once and saves it", line, verdict_of(report));
  else
    log::warn("{}; {}", line, verdict_of(report));
}

/// The INT8 form of a model that has no weights: enough to plan it.
void quantise_in_outline(Model& model) {
  const Layers layers = quantisable_layers(model);
  const std::vector<bool> covered = covered_values(model, layers);
  for (std::size_t value = 0; value < covered.size(); ++value)
    if (covered[value]) model.graph.values[value].quantisation = Quantisation{{1}, {0}};
  for (const int layer : layers) {
    auto& conv = std::get<op::Conv>(model.graph.nodes[layer].op);
    const std::vector<float> ones(conv.filters, 1);
    if (!conv.binary) conv.int8 = op::Conv::Int8{nullptr, ones, ones};
  }
}

}  // namespace

bool is_quantised(const Graph& graph) {
  return std::any_of(graph.values.begin(), graph.values.end(),
                     [](const Value& value) { return value.quantisation.has_value(); });
}

bool has_scales(const Model& model) { return is_quantised(model.graph) || publishes_scales(model.graph); }

bool needs_fp32(const Model& model) {
  constexpr int kBitsInFp16 = 11;
  return model.hints.activation_bits > kBitsInFp16;
}

QuantiseReport quantise(Model& model, const hal::BackendChoice& machine, FrameSource* calibration,
                        const QuantiseOptions& options) {
  require_original(model);
  engine::require_weights(model);
  const Targets targets = open_targets(machine);
  if (calibration == nullptr) return quantise_unchecked(model, targets.threads);

  plan::require_picture_input(model);
  const Frames frames = choose_frames(*calibration, model, options.progress);
  const SelfCheck check(model, targets, frames.held_out);
  const std::string unverifiable = why_unverifiable(model, check, frames.held_out.size());
  const auto will_do = [&](Attempt& attempt) {
    return !unverifiable.empty() || bring_within_limit(attempt, model, check, options);
  };

  std::optional<Attempt> attempt;
  if (publishes_scales(model.graph)) {
    attempt = as_published(model, targets.threads);
    if (!will_do(*attempt)) {
      log::warn("the scales in {} lose an estimated {:.2f} AP: calibrating afresh", model.path,
                attempt->result.loss);
      attempt.reset();
    }
  }
  if (!attempt) {
    attempt = calibrated(model, targets, frames.calibration, {true, 1, options.progress});
    if (!will_do(*attempt))
      throw Error(
          fmt::format("{} cannot be quantised within {} AP: with {} layers kept in float the estimated loss "
                      "is still {:.2f}. "
                      "Calibrate on more frames, allow more with `saccade quantize --max-loss`, or run it in "
                      "floating point",
                      model.path, options.max_loss, attempt->result.kept.size(), attempt->result.loss));
  }

  QuantiseReport report = describe(model, *attempt);
  report.checked_frames = static_cast<int>(frames.held_out.size());
  report.detections = check.detections();
  report.unseen_classes = check.unseen_classes();
  report.why_not_verified = unverifiable;
  if (unverifiable.empty()) report.loss = attempt->result.loss;
  if (options.in_detail) {
    const std::vector<double> errors = check.errors(attempt->result.graph, convolutions(model.graph));
    for (std::size_t i = 0; i < errors.size(); ++i) report.layers[i].error = errors[i];
    if (!unverifiable.empty()) attempt->result.found = check.run(attempt->result.graph);
    report.most_different = check.most_different(attempt->result.found);
    report.labels = model.labels;
  }
  return adopt(model, std::move(*attempt), std::move(report));
}

void apply_precision(Model& model, hal::Backend& backend, FrameSource* calibration,
                     const ProgressCallback& progress) {
  const std::string& precision = model.options.precision;
  const bool simulated = !beyond_int8(model.hints).empty();
  if (precision == "fp32" || precision == "fp16") {
    if (calibration != nullptr)
      log::warn("the precision is {}, so the calibration frames are not used", precision);
  } else if (!model.has_weights) {
    return;
  } else if (calibration == nullptr && precision != "int8" && !has_scales(model) && !is_finished(model)) {
    if (backend.choice().int8 && model.head)
      log::info(
          "running in floating point. For INT8: saccade quantize --model {} --calibration IMAGES -o "
          "MODEL.sac",
          model.options.model.empty() ? model.path : model.options.model);
  } else if (!backend.choice().int8 && !simulated && (calibration != nullptr || has_scales(model))) {
    log::info("the {} backend has no INT8 here, so the model runs in floating point", backend.choice().kind);
  } else if (is_finished(model)) {
    if (calibration != nullptr)
      log::warn("{} is quantised already, so the calibration frames are not used", model.path);
    if (!model.verdict.empty()) log::info("{}: {}", model.path, model.verdict);
  } else {
    QuantiseOptions options;
    options.progress = progress;
    // Whoever writes other widths wants to see what they do.
    if (simulated || model.hints.weight_bits != 8 || model.hints.activation_bits != 8)
      options.max_loss = std::numeric_limits<double>::infinity();
    log_report(quantise(model, backend.choice(), calibration, options));
  }
}

QuantiseReport quantise_on_noise(Model& model, hal::Backend& backend) {
  require_original(model);
  if (!model.has_weights) {
    quantise_in_outline(model);
    return {};
  }
  plan::require_picture_input(model);
  const Shape& input = model.graph.shape(model.graph.inputs[0]);
  Frame frame;
  frame.width = static_cast<int>(input[3]);
  frame.height = static_cast<int>(input[2]);
  const std::vector<std::uint8_t> pixels = synthetic::noise_image(frame.width, frame.height, 1);
  frame.planes[0] = {pixels.data(), 3 * frame.width};
  Attempt attempt = calibrated(model, open_targets(backend.choice()), {frame}, {false});
  attempt.method = "calibrated on noise";
  QuantiseReport report = describe(model, attempt);
  report.why_not_verified = "it was calibrated on noise, for timing only";
  return adopt(model, std::move(attempt), std::move(report));
}

}  // namespace saccade::quant
