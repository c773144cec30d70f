#include "runtime/engine/target.h"

#include <fmt/core.h>

#include <algorithm>
#include <initializer_list>

#include "runtime/quant/quantise.h"
#include "saccade/error.h"

namespace saccade {
namespace {

constexpr int kMaxThreads = 1024;

/// The one of `choices` that has this name; empty for `auto`.
template <class Choice>
std::optional<Choice> parse_choice(const char* option, const std::string& name,
                                   std::initializer_list<Choice> choices) {
  if (name.empty() || name == "auto") return std::nullopt;
  std::string names = "auto";
  for (const Choice choice : choices) {
    if (hal::to_string(choice) == name) return choice;
    names += ", " + hal::to_string(choice);
  }
  throw InputError(fmt::format("{} is \"{}\", but must be one of {}", option, name, names));
}

int in_range(const char* option, int value, int low, int high) {
  if (value >= low && value <= high) return value;
  throw InputError(fmt::format("{} is {}, but must be from {} to {}", option, value, low, high));
}

/// A frame keeps about two multiprocessors busy in a detector's deep layers, and one frame fills a CPU. A
/// larger batch than that costs latency and memory for little gain.
int default_batch(const hal::BackendChoice& choice, int frames_at_once) {
  const int wanted = frames_at_once > 0 ? frames_at_once : 8;
  const int useful = choice.gpu ? std::min(choice.gpu->multiprocessors / 2, 32) : 1;
  int batch = 1;
  while (2 * batch <= useful) batch *= 2;
  return std::min(batch, wanted);
}

}  // namespace

hal::BackendRequest backend_request(const ModelOptions& options) {
  using hal::BackendKind, hal::Precision;
  hal::BackendRequest request;
  request.kind = parse_choice("backend", options.backend,
                              {BackendKind::tensor_core, BackendKind::dp4a, BackendKind::cuda,
                               BackendKind::cudnn, BackendKind::cpu, BackendKind::reference});
  request.precision =
      parse_choice("precision", options.precision, {Precision::fp32, Precision::fp16, Precision::int8});
  if (options.as_sm) request.as_sm = in_range("as-sm", *options.as_sm, 53, 999);
  if (options.gpu) request.gpu = in_range("gpu", *options.gpu, 0, 255);
  if (options.threads) request.threads = in_range("threads", *options.threads, 0, kMaxThreads);
  return request;
}

Target choose_target(Model& model, const OpenOptions& open) {
  hal::BackendRequest request = backend_request(model.options);
  const int batch = model.options.batch ? in_range("batch", *model.options.batch, 1, kMaxBatch) : 0;
  const bool on_noise = open.random_weights && request.precision == hal::Precision::int8 &&
                        open.calibration == nullptr && !is_quantised(model.graph);
  if (!request.precision && (open.calibration != nullptr || has_scales(model)))
    request.precision = hal::Precision::int8;
  if (needs_fp32(model)) request.precision = hal::Precision::fp32;
  request.require_gpu = open.require_gpu;

  Target target;
  target.backend = hal::open_backend(request);
  target.int8 = request.precision == hal::Precision::int8 && target.backend->choice().int8;
  target.compile.batch = batch > 0 ? batch : default_batch(target.backend->choice(), open.frames_at_once);
  target.compile.tune = open.tune;
  if (!on_noise)
    apply_precision(model, *target.backend, open.calibration, open.progress);
  else if (target.int8)
    quantise_on_noise(model, *target.backend);
  return target;
}

Model load_to_run(const ModelOptions& options, const OpenOptions& open) {
  backend_request(options);  // a mistyped option is reported before a large file is read
  LoadOptions load;
  if (open.random_weights) load.weights = LoadOptions::Weights::random;
  return load_model(options, load);
}

PlanOptions plan_options(const Target& target) {
  PlanOptions options;
  options.int8 = target.int8 && target.backend->choice().int8;
  options.fp16 = target.backend->choice().fp16;
  return options;
}

void require_weights(const Model& model) {
  if (!model.has_weights) throw InputError(model.path + " was loaded without weights, so it cannot run");
}

}  // namespace saccade
