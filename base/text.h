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

struct Endpoint {
  std::string host;  ///< Without the brackets of an IPv6 address. It may be empty.
  int port = 0;      ///< 0 where there is none.
};

/// HOST, HOST:PORT, [IPV6]:PORT or :PORT.
std::optional<Endpoint> parse_endpoint(const std::string& text);

struct Url {
  std::string scheme;              ///< In lower case.
  std::string username, password;  ///< Percent-decoded.
  Endpoint endpoint;
  std::string path;  ///< All that follows the port.

  /// The whole of it, less the credentials.
  std::string location() const;
};

std::optional<Url> parse_url(const std::string& text);

std::string percent_decode(const std::string& text);

/// In ASCII, whatever the locale.
std::string lower_case(std::string text);

}  // namespace saccade
