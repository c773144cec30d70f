// Whether the service can write where a configuration tells it to.
#pragma once

#include "base/problems.h"
#include "pipelines/config/config.h"

namespace saccade::service {

/// What to do about a folder that is not there.
enum class Missing { leave, make };

/// The state directory, the clips' and the outputs' files. `running` is null at the start. A disk that has
/// hung under it has its alarm, and is no reason to refuse other changes.
void check_folders(const config::Config& config, const config::Config* running, Missing missing,
                   Problems& problems);

/// No output may be a file that the service reads: a camera's video, a model, or the configuration.
void check_inputs_are_safe(const config::Config& config, const config::Config* running, Problems& problems);

}  // namespace saccade::service
