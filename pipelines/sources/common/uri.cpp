#include "pipelines/sources/common/uri.h"

#include <arpa/inet.h>

#include <algorithm>
#include <sstream>
#include <string_view>

#include "base/files.h"
#include "base/text.h"
#include "pipelines/sources/common/settings.h"

namespace saccade::sources {
namespace {

constexpr std::size_t kNone = std::string::npos;
constexpr std::string_view kSeparator = "://";
constexpr std::string_view kHidden = "***";

/// Whether what stands from `start` to the next slash has a dot or a port.
bool looks_like_host(const std::string& uri, std::size_t start) {
  return uri.find_first_of(".:", start) < uri.find('/', start);
}

bool is_in_network(const std::string& host, const std::string& network) {
  const std::size_t slash = network.find('/');
  in_addr address{}, base{};
  if (slash == kNone || inet_pton(AF_INET, host.c_str(), &address) != 1 ||
      inet_pton(AF_INET, network.substr(0, slash).c_str(), &base) != 1)
    return false;
  const std::optional<double> bits = parse_number(network.substr(slash + 1));
  return bits && *bits >= 0 && *bits <= 32 &&
         std::uint64_t{ntohl(address.s_addr ^ base.s_addr)} >> (32 - static_cast<int>(*bits)) == 0;
}

/// Where the `@` that ends the credentials is, in a URI whose authority begins at `start`.
std::size_t end_of_credentials(const std::string& uri, std::size_t start) {
  const std::string authority = uri.substr(start, uri.find('/', start) - start);
  const std::size_t at = authority.rfind('@');
  if (at != kNone) {
    // What follows is the host, unless that is a bare word and a later `@` is followed by something more like
    // one.
    const std::size_t last = uri.rfind('@');
    const bool later = !looks_like_host(uri, start + at + 1) && looks_like_host(uri, last + 1) &&
                       uri.find('/', last) != kNone;
    return later ? last : start + at;
  }
  // What follows the colon is either a port, or the first part of a password with a slash in it.
  const std::size_t colon = authority.find(':');
  if (colon == kNone || authority[0] == '[') return kNone;
  return authority.find_first_not_of("0123456789", colon + 1) == kNone ? kNone : uri.rfind('@');
}

/// In doubt it hides too much: everything from the first colon to the last `@` before the line's next URI.
/// Credentials may hold blanks, and a password may look like a port and a path.
void hide_credentials(std::string& text) {
  for (std::size_t at = text.find(kSeparator); at != kNone; at = text.find(kSeparator, at)) {
    at += kSeparator.size();
    const std::size_t colon = text.find_first_of(":/\n", at);
    if (colon == kNone || text[colon] != ':') continue;
    if (text.find(' ', at) < colon && text.find(kSeparator, at) == colon) continue;  // The next URI's.
    const std::size_t word_end = text.find_first_of(" \t\n", colon);
    const std::size_t limit = std::min(text.find('\n', colon), text.find(kSeparator, word_end));
    const std::size_t end = text.rfind('@', limit);
    if (end != kNone && end > colon) text.replace(colon + 1, end - colon - 1, kHidden);
  }
}

void hide_values(std::string& text, std::string_view key) {
  for (std::size_t at = lower_case(text).find(key); at != kNone; at = lower_case(text).find(key, at)) {
    at += key.size();
    const bool quoted = at < text.size() && (text[at] == '"' || text[at] == '\'');
    if (quoted) ++at;
    const std::size_t end = quoted ? text.find(text[at - 1], at) : text.find_first_of("& \t\n", at);
    if (end != at) text.replace(at, end - at, kHidden);
  }
}

}  // namespace

std::string scheme_of(const std::string& uri) {
  const std::string scheme = lower_case(uri.substr(0, uri.find(kSeparator)));
  const bool valid = scheme.size() < uri.size() &&
                     scheme.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789+-.") == kNone;
  return valid ? scheme : "";
}

std::string path_of(const std::string& uri) {
  const std::string scheme = scheme_of(uri);
  if (scheme.empty()) return uri;
  const std::string path = percent_decode(uri.substr(scheme.size() + kSeparator.size()));
  return path.rfind("localhost/", 0) == 0 ? path.substr(path.find('/')) : path;
}

Address split_credentials(const std::string& uri) {
  const std::string scheme = scheme_of(uri);
  if (scheme.empty()) return {uri, "", ""};
  const std::size_t start = scheme.size() + kSeparator.size();
  const std::size_t end = end_of_credentials(uri, start);
  const std::string prefix = scheme + std::string(kSeparator);
  if (end == kNone) return {prefix + uri.substr(start), "", ""};
  const std::string credentials = uri.substr(start, end - start);
  const std::size_t colon = credentials.find(':');
  return {prefix + uri.substr(end + 1), percent_decode(credentials.substr(0, colon)),
          colon == kNone ? "" : percent_decode(credentials.substr(colon + 1))};
}

bool is_listed_host(const std::string& uri, const std::string& list) {
  const std::optional<Url> url = parse_url(uri);
  if (!url) return false;
  const std::string host = lower_case(url->endpoint.host), dotted = "." + host;
  std::istringstream entries(lower_case(list));
  for (std::string entry; std::getline(entries, entry, ',');) {
    entry = trimmed(entry);
    if (entry == "*" || is_in_network(host, entry)) return true;
    const std::string domain = "." + entry.erase(0, entry.find_first_not_of("*."));
    if (!entry.empty() && dotted.size() >= domain.size() &&
        dotted.substr(dotted.size() - domain.size()) == domain)
      return true;
  }
  return false;
}

std::string redact(const std::string& text) {
  std::string safe = text;
  hide_credentials(safe);
  for (const char* key :
       {"password=", "passwd=", "pwd=", "pass=", "pas=", "-pw=", "passphrase=", "token=", "secret=", "auth="})
    hide_values(safe, key);
  return safe;
}

std::string redact(const std::string& text, const CameraSettings& settings) {
  std::string safe = redact(text);
  for (const std::string& secret : {settings.password, split_credentials(settings.uri).password,
                                    split_credentials(settings.record_uri).password}) {
    if (secret.empty()) continue;
    for (std::size_t at = safe.find(secret); at != kNone; at = safe.find(secret, at + kHidden.size()))
      safe.replace(at, secret.size(), kHidden);
  }
  return safe;
}

}  // namespace saccade::sources
