// What cameras' `tiles`, `then` and `blur` ask of the models that are loaded for them.
#pragma once

#include <string>

#include "base/problems.h"
#include "pipelines/service/setup.h"

namespace saccade::service {

/// How many slots of a batch the cameras may have ready for this model at once.
int slots_wanted(const config::Config& config, const std::string& model);

/// Once the models are loaded: that each camera's models suit their parts, and that its `blur` can work.
void check_second_models(const Setup& setup, Problems& problems);

}  // namespace saccade::service
