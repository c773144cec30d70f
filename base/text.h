// Values as people write them in a configuration.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "base/utf8.h"

namespace saccade {

/// Such as "500ms", "10 s", "1.5 minutes" or "1h30m". A bare number is seconds.
std::optional<std::chrono::milliseconds> parse_duration(const std::string& text);

/// Bytes, from such as "20GB", "1.5 GiB" or "500M". A bare number is bytes.
std::optional<std::int64_t> parse_bytes(const std::string& text);

/// Replaces each ${NAME} by the systemd credential or else the environment variable, and $$ by a dollar.
/// Throws InputError for one that is not set.
std::string expand_variables(const std::string& text);

/// In ASCII, whatever the locale.
std::string lower_case(std::string text);

}  // namespace saccade
