// The backend, precision and batch that a model runs with.
#pragma once

#include <memory>
#include <string>
#include <vector>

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

/// What the `backend` and `precision` options may be, with "auto" first.
std::vector<std::string> backend_names();
std::vector<std::string> precision_names();

/// For options that have been checked.
hal::BackendRequest backend_request(const ModelOptions& options);

/// The target's precision, with the rest at its defaults.
plan::PlanOptions plan_options(const Target& target);

/// Throws InputError for a model that was loaded without weights.
void require_weights(const Model& model);

}  // namespace saccade::engine
