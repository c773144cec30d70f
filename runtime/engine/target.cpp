#include "runtime/engine/target.h"

#include <fmt/core.h>

#include <algorithm>
#include <initializer_list>

#include "saccade/error.h"

namespace saccade::engine {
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

}  // namespace

int in_range(const char* option, int value, int low, int high) {
  if (value >= low && value <= high) return value;
  throw InputError(fmt::format("{} is {}, but must be from {} to {}", option, value, low, high));
}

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
