#include "runtime/engine/target.h"

#include "saccade/error.h"

namespace saccade::engine {
namespace {

using hal::BackendKind, hal::Precision;

constexpr BackendKind kBackends[] = {BackendKind::tensor_core, BackendKind::dp4a, BackendKind::cuda,
                                     BackendKind::cudnn,       BackendKind::cpu,  BackendKind::reference};
constexpr Precision kPrecisions[] = {Precision::fp32, Precision::fp16, Precision::int8};

template <class Choice, std::size_t Count>
std::vector<std::string> names_of(const Choice (&choices)[Count]) {
  std::vector<std::string> names{"auto"};
  for (const Choice choice : choices) names.push_back(hal::to_string(choice));
  return names;
}

/// Empty for `auto`.
template <class Choice, std::size_t Count>
std::optional<Choice> named(const std::string& name, const Choice (&choices)[Count]) {
  for (const Choice choice : choices)
    if (hal::to_string(choice) == name) return choice;
  return std::nullopt;
}

}  // namespace

std::vector<std::string> backend_names() { return names_of(kBackends); }
std::vector<std::string> precision_names() { return names_of(kPrecisions); }

hal::BackendRequest backend_request(const ModelOptions& options) {
  hal::BackendRequest request;
  request.kind = named(options.backend, kBackends);
  request.precision = named(options.precision, kPrecisions);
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
