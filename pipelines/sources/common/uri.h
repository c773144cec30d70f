// What a camera's address means.
#pragma once

#include <string>

#include "base/url.h"

namespace saccade::sources {

/// The path of a file:// or v4l2:// URI, unescaped. A plain path is returned as it is.
std::string path_of(const std::string& uri);

/// Whether a list such as no_proxy's names the URL's host: as `*`, by itself or a domain above it, or as
/// IPv4/BITS.
bool is_listed_host(const Url& url, const std::string& list);

}  // namespace saccade::sources
