// Whether a disk has hung, found out without hanging with it.
#pragma once

#include <string>

#include "pipelines/config/config.h"

namespace saccade::service {

/// Outboxes are opened and closed on the main thread, which a hung disk would stop. So this throws Error for
/// a reload that changes the outputs while the state directory's disk does not answer. For one thread at a
/// time.
void check_state_disk(const config::Config& running, const config::Config& next);

}  // namespace saccade::service
