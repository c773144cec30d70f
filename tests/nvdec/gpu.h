// What the stand-in for the CUDA backend shares with its tests.
#pragma once

#include <atomic>

namespace stand_in {

inline std::atomic<int> frames_in_device_memory{0};

}  // namespace stand_in
