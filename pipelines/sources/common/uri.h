// Taking apart the addresses that people write.
#pragma once

#include <string>

namespace saccade::sources {

/// In lower case; empty for a plain path.
std::string scheme_of(const std::string& uri);

/// The path of a file:// or v4l2:// URI, unescaped. A plain path is returned as it is.
std::string path_of(const std::string& uri);

struct Address {
  std::string location;  ///< With no credentials in it.
  std::string username;
  std::string password;
};

/// It takes passwords that hold an unescaped `@`, `/`, `#` or `?` too.
Address split_credentials(const std::string& uri);

/// Whether a list such as no_proxy's names the URI's host: as `*`, by itself or a domain above it, or as
/// IPv4/BITS.
bool is_listed_host(const std::string& uri, const std::string& list);

}  // namespace saccade::sources
