// Ctrl-C and SIGTERM, as a flag that long loops look at.
#pragma once

namespace saccade {

/// From now on, the first SIGINT or SIGTERM sets the flag, and a second one ends the process.
void catch_stop_signals();

bool stop_requested();

}  // namespace saccade
