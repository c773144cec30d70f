#include "runtime/load/open.h"

#include <algorithm>

#include "base/log.h"
#include "runtime/engine/classifier.h"
#include "runtime/load/load.h"
#include "runtime/quant/quantise.h"

namespace saccade::load {
namespace {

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

engine::Target choose_target(Model& model, const OpenOptions& open) {
  hal::BackendRequest request = engine::backend_request(model.options);
  const bool on_noise = open.random_weights && request.precision == hal::Precision::int8 &&
                        open.calibration == nullptr && !quant::is_quantised(model.graph);
  if (!request.precision && (open.calibration != nullptr || quant::has_scales(model)))
    request.precision = hal::Precision::int8;
  if (quant::needs_fp32(model)) request.precision = hal::Precision::fp32;
  request.require_gpu = open.require_gpu;

  engine::Target target;
  target.backend = hal::open_backend(request);
  target.int8 = request.precision == hal::Precision::int8 && target.backend->choice().int8;
  target.compile.batch =
      model.options.batch.value_or(default_batch(target.backend->choice(), open.frames_at_once));
  target.compile.tune = open.tune;
  if (const hal::BackendChoice& choice = target.backend->choice();
      open.tune && !choice.gpu && choice.device_name.empty())
    log::warn("the {} backend has nothing to tune", choice.kind);
  if (!on_noise)
    quant::apply_precision(model, *target.backend, open.calibration, open.progress);
  else if (target.int8)
    quant::quantise_on_noise(model, *target.backend);
  return target;
}

Model load_to_run(const ModelOptions& options, const OpenOptions& open) {
  formats::LoadOptions load;
  if (open.random_weights) load.weights = formats::LoadOptions::Weights::random;
  load.or_classifier = open.or_classifier;
  return load_model(options, load);
}

engine::Engine open_engine(Model model, const OpenOptions& open, engine::Options options) {
  if (open.or_classifier && engine::classifier_classes(model) > 0) options.task = engine::Task::classify;
  if (options.task == engine::Task::detect) plan::require_head(model);  // before minutes of calibration
  engine::Target target = choose_target(model, open);
  if (open.has_watchdog && target.backend->choice().compiles_slowly) options.trim_padding = false;
  return {std::move(model), std::move(target), std::move(options)};
}

}  // namespace saccade::load
