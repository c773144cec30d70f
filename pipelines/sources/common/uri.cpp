#include "pipelines/sources/common/uri.h"

#include <algorithm>
#include <string_view>

#include "base/text.h"
#include "pipelines/sources/common/settings.h"

namespace saccade::sources {
namespace {

constexpr std::size_t kNone = std::string::npos;
constexpr std::string_view kSeparator = "://";
constexpr std::string_view kHidden = "***";

/// Where the `@` that ends the credentials is, in a URI whose authority begins at `start`.
std::size_t end_of_credentials(const std::string& uri, std::size_t start) {
  const std::string authority = uri.substr(start, uri.find('/', start) - start);
  const std::size_t at = authority.rfind('@');
  if (at != kNone) return start + at;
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
