// Reading the small files of /sys, /proc and /etc. One that is missing or unreadable reads as empty.
#pragma once

#include <string>
#include <vector>

namespace saccade::hal {

/// The paths that match a shell pattern, sorted.
std::vector<std::string> matching_paths(const std::string& pattern);

/// Without the newline or NUL at its end.
std::string read_system_file(const std::string& path);

}  // namespace saccade::hal
