#include "runtime/engine/target.h"

#include "saccade/error.h"

namespace saccade::engine {
namespace {

using hal::Precision;

constexpr Precision kPrecisions[] = {Precision::fp32, Precision::fp16, Precision::int8};

}  // namespace

std::vector<std::string> backend_names() {
  std::vector<std::string> names = hal::backend_names();
  names.insert(names.begin(), "auto");
  return names;
}

std::vector<std::string> precision_names() {
  std::vector<std::string> names{"auto"};
  for (const Precision precision : kPrecisions) names.push_back(hal::to_string(precision));
  return names;
}

hal::BackendRequest backend_request(const ModelOptions& options) {
  hal::BackendRequest request;
  if (!options.backend.empty() && options.backend != "auto") request.kind = options.backend;
  for (const Precision precision : kPrecisions)
    if (options.precision == hal::to_string(precision)) request.precision = precision;
  request.as_sm = options.as_sm.value_or(0);
  request.gpu = options.gpu.value_or(0);
  request.threads = options.threads.value_or(0);
  return request;
}

plan::PlanOptions plan_options(const Target& target) {
  plan::PlanOptions options;
  options.int8 = target.int8 && target.backend->choice().int8;
  options.fp16 = target.backend->choice().fp16;
  return options;
}

void require_weights(const Model& model) {
  if (!model.has_weights) throw InputError(model.path + " was loaded without weights, so it cannot run");
}

}  // namespace saccade::engine
