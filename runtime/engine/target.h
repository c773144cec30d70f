// The backend, precision and batch that a model runs with.
#pragma once

#include <memory>

#include "hal/device/backend.h"
#include "runtime/graph/model.h"
#include "runtime/plan/plan.h"

namespace saccade::engine {

constexpr int kMaxBatch = 1024;

struct Target {
  std::shared_ptr<hal::Backend> backend;
  bool int8 = true;  ///< False runs a quantised model in floating point.
  hal::CompileOptions compile;
};

/// `value`; or an InputError that names the option.
int in_range(const char* option, int value, int low, int high);

/// Throws InputError for a name or a number that is not allowed.
hal::BackendRequest backend_request(const ModelOptions& options);

/// The target's precision, with the rest at its defaults.
plan::PlanOptions plan_options(const Target& target);

/// Throws InputError for a model that was loaded without weights.
void require_weights(const Model& model);

}  // namespace saccade::engine
