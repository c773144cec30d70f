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

std::string password_in(const std::string& uri) {
  return parse_url(uri, Password::as_typed).value_or(Url{}).password;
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

std::string path_of(const std::string& uri) {
  const std::string scheme = scheme_of(uri);
  if (scheme.empty()) return uri;
  const std::string path = percent_decode(uri.substr(scheme.size() + kSeparator.size()));
  return path.rfind("localhost/", 0) == 0 ? path.substr(path.find('/')) : path;
}

bool is_listed_host(const Url& url, const std::string& list) {
  const std::string host = lower_case(url.endpoint.host), dotted = "." + host;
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
  for (const std::string& secret :
       {settings.password, password_in(settings.uri), password_in(settings.record_uri)}) {
    if (secret.empty()) continue;
    for (std::size_t at = safe.find(secret); at != kNone; at = safe.find(secret, at + kHidden.size()))
      safe.replace(at, secret.size(), kHidden);
  }
  return safe;
}

}  // namespace saccade::sources
