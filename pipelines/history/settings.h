// The key `history`, as the configuration gives it.
#pragma once

#include <chrono>
#include <cstdint>

namespace saccade::history {

struct Settings {
  std::chrono::milliseconds max_age = std::chrono::hours(90 * 24);  ///< Of events. Counts outlive them.
  std::int64_t max_size = 500'000'000;                              ///< Bytes.
};

}  // namespace saccade::history
