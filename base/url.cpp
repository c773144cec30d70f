#include "base/url.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <string_view>

#include "base/text.h"

namespace saccade {
namespace {

constexpr std::size_t kAbsent = std::string::npos;
constexpr std::string_view kAfterScheme = "://";

std::size_t end_of_authority(const std::string& uri, std::size_t start) {
  return std::min(uri.find_first_of("/?#", start), uri.size());
}

/// Whether what stands from `start` to the next slash has a dot or a port.
bool looks_like_host(const std::string& uri, std::size_t start) {
  return uri.find_first_of(".:", start) < uri.find('/', start);
}

/// Where the `@` that ends the credentials is, in a URI whose authority begins at `start`.
std::size_t guess_end_of_credentials(const std::string& uri, std::size_t start) {
  const std::string authority = uri.substr(start, uri.find('/', start) - start);
  const std::size_t at = authority.rfind('@');
  if (at != kAbsent) {
    // What follows is the host, unless that is a bare word and a later `@` is followed by something more like
    // one.
    const std::size_t last = uri.rfind('@');
    const bool later = !looks_like_host(uri, start + at + 1) && looks_like_host(uri, last + 1) &&
                       uri.find('/', last) != kAbsent;
    return later ? last : start + at;
  }
  // What follows the colon is either a port, or the first part of a password with a slash in it.
  const std::size_t colon = authority.find(':');
  if (colon == kAbsent || authority[0] == '[') return kAbsent;
  return authority.find_first_not_of("0123456789", colon + 1) == kAbsent ? kAbsent : uri.rfind('@');
}

}  // namespace

std::optional<Endpoint> parse_endpoint(const std::string& text) {
  const bool bracketed = text.compare(0, 1, "[") == 0;
  const std::size_t end = text.find(bracketed ? ']' : ':');
  if (bracketed && end == std::string::npos) return std::nullopt;
  Endpoint endpoint{bracketed ? text.substr(1, end - 1) : text.substr(0, end)};
  const std::string rest = text.substr(endpoint.host.size() + (bracketed ? 2 : 0));
  if (endpoint.host.find_first_of(" \t\n/") != std::string::npos) return std::nullopt;
  if (rest.empty()) return endpoint;
  const char* last = rest.data() + rest.size();
  if (rest[0] != ':' || std::from_chars(rest.data() + 1, last, endpoint.port).ptr != last)
    return std::nullopt;
  if (endpoint.port < 1 || endpoint.port > 65535) return std::nullopt;
  return endpoint;
}

std::string Url::location() const {
  const bool six = endpoint.host.find(':') != std::string::npos;
  const std::string port = endpoint.port != 0 ? fmt::format(":{}", endpoint.port) : "";
  return scheme + "://" + (six ? "[" + endpoint.host + "]" : endpoint.host) + port + path;
}

std::optional<Url> parse_url(const std::string& text, Password password) {
  Url url;
  url.scheme = scheme_of(text);
  if (url.scheme.empty()) return std::nullopt;
  std::size_t start = url.scheme.size() + kAfterScheme.size();
  const std::size_t at = password == Password::as_typed ? guess_end_of_credentials(text, start)
                                                        : text.rfind('@', end_of_authority(text, start));
  if (at != kAbsent) {
    const std::size_t colon = std::min(text.find(':', start), at);
    url.username = percent_decode(text.substr(start, colon - start));
    if (colon < at) url.password = percent_decode(text.substr(colon + 1, at - colon - 1));
    start = at + 1;
  }
  const std::size_t end = end_of_authority(text, start);
  url.path = text.substr(end);
  const bool empty_port = end > start && text[end - 1] == ':';
  const std::optional<Endpoint> endpoint =
      parse_endpoint(text.substr(start, end - start - (empty_port ? 1 : 0)));
  if (!endpoint) return std::nullopt;
  url.endpoint = *endpoint;
  return url;
}

std::string scheme_of(const std::string& text) {
  const std::string scheme = lower_case(text.substr(0, text.find(kAfterScheme)));
  const bool valid = scheme.size() < text.size() &&
                     scheme.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789+-.") == kAbsent;
  return valid ? scheme : "";
}

std::string percent_decode(const std::string& text) {
  std::string result;
  for (std::size_t at = 0; at < text.size(); ++at) {
    unsigned byte = 0;
    const bool escaped = text[at] == '%' && at + 2 < text.size() &&
                         std::from_chars(&text[at + 1], &text[at + 3], byte, 16).ptr == &text[at + 3];
    result += escaped ? static_cast<char>(byte) : text[at];
    if (escaped) at += 2;
  }
  return result;
}

}  // namespace saccade
