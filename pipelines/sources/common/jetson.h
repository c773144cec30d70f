// What a process on a Jetson must do before NVIDIA's libraries load.
#pragma once

namespace saccade::sources {

/// Whether this is a Jetson, or a container on one.
bool is_jetson();

/// It changes the environment, so call it before any thread starts. On other machines it does nothing.
void prepare_for_jetson();

}  // namespace saccade::sources
