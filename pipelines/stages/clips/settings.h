// The `clips` output, as the configuration gives it.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "pipelines/stages/rules/selection.h"

namespace saccade::clips {

struct ClipSettings {
  std::string directory;
  std::chrono::milliseconds before{5'000};
  std::chrono::milliseconds after{10'000};
  std::int64_t quota = 10'000'000'000;  ///< Bytes.
  /// The types that start a clip. Empty means enter, dwell and cross; or appear, on a camera with no zone
  /// and no line.
  std::vector<rules::EventType> events;
  std::chrono::milliseconds max_age{0};  ///< 0 for no limit.
  rules::Selection only;
};

}  // namespace saccade::clips
