// The sockets that the service answers on.
#pragma once

#include <optional>
#include <string>

#include "base/descriptor.h"

namespace saccade::http {

/// `host` is numeric, or localhost. Both throw Error.
Descriptor listen_on_tcp(const std::string& host, int port);
/// Replaces a socket that an earlier run left. The path may be of any length.
Descriptor listen_on_unix(const std::string& path);

/// The body of the answer to a GET on a Unix socket. Empty where nothing listens there; throws Error for any
/// other failure.
std::optional<std::string> get_over_unix(const std::string& path, const std::string& route);

}  // namespace saccade::http
