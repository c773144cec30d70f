#include "pipelines/outputs/connection.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

namespace saccade::outputs {
namespace {

std::string read_existing_file(const config::Setting& value) {
  const std::optional<std::string> path = value.path();
  if (path && access(path->c_str(), R_OK) != 0)
    value.fail(fmt::format("{}: {}", *path, std::strerror(errno)));
  return path.value_or("");
}

Url read_url(const config::Setting& value, const std::string& plain) {
  const std::optional<std::string> text = value.text();
  if (!text) return {};
  const std::optional<Url> url = parse_url(*text, Password::with_at);
  const auto is_blank = [](unsigned char c) { return c <= ' ' || c == 0x7F; };
  if (!url || url->endpoint.host.empty() || (url->scheme != plain && url->scheme != plain + "s"))
    value.fail(fmt::format("expected {0}://HOST[:PORT] or {0}s://HOST[:PORT]", plain));
  else if (url->endpoint.host.find_first_of("\r?#!@{}[]\\$'\"^`*<>=;,+&()|") != std::string::npos)
    value.fail("the host's name holds a character that no host has");
  else if (std::any_of(url->path.begin(), url->path.end(), is_blank))
    value.fail("a URL holds no blanks or control characters: write a space as %20");
  else
    return *url;
  return {};
}

}  // namespace

ReceiverSettings read_receiver(const config::Setting& url, config::SettingMap& keys,
                               const std::string& plain) {
  ReceiverSettings receiver{read_url(url, plain)};
  config::assign(receiver.url.username, keys["username"].text());
  const config::Setting password = keys["password"];
  config::assign(receiver.url.password, password.text());
  if (password && receiver.url.username.empty()) password.fail("needs 'username' too");

  const config::Setting authority = keys["ca_file"], certificate = keys["cert_file"], key = keys["key_file"];
  receiver.ca_file = read_existing_file(authority);
  receiver.cert_file = read_existing_file(certificate);
  receiver.key_file = read_existing_file(key);
  if (certificate && !key) certificate.fail("needs 'key_file' too");
  if (key && !certificate) key.fail("needs 'cert_file' too");
  if (receiver.url.scheme == plain && (authority || certificate))
    url.fail(
        fmt::format("certificates are given, but {0}:// is not encrypted; did you mean {0}s://?", plain));
  config::assign(receiver.outbox, keys["outbox"].size("32kB"));
  return receiver;
}

}  // namespace saccade::outputs
