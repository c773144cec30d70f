// Taking apart the addresses that people write.
#pragma once

#include <optional>
#include <string>

namespace saccade {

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

/// What a password may hold without being escaped. No library's parser takes even the first.
enum class Password {
  with_at,   ///< `@`, which leaves no doubt.
  as_typed,  ///< `/`, `?` and `#` too, as cameras' addresses often have. Where it ends is then a guess.
};

std::optional<Url> parse_url(const std::string& text, Password password);

/// In lower case; empty for a plain path.
std::string scheme_of(const std::string& text);

std::string percent_decode(const std::string& text);

}  // namespace saccade
