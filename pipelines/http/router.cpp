#include "pipelines/http/router.h"

#include <openssl/crypto.h>

#include <utility>

#include "base/text.h"
#include "pipelines/http/address.h"

namespace saccade::http {
namespace {

/// Takes as long wherever the difference is.
bool is_same_secret(const std::string& given, const std::string& secret) {
  return given.size() == secret.size() && CRYPTO_memcmp(given.data(), secret.data(), secret.size()) == 0;
}

bool names_this_machine(const Request& request) {
  const std::optional<Endpoint> host = parse_endpoint(lower_case(value_of(request.headers, "host")));
  return host && (host->host.empty() || is_numeric_or_localhost(host->host));
}

bool matches(const std::string& pattern, const std::string& path) {
  const std::size_t fixed = pattern.size() - 1;
  return pattern.back() == '*' ? path.compare(0, fixed, pattern, 0, fixed) == 0 : path == pattern;
}

Response needs_token() {
  Response response = text_response(401, "This needs the token.");
  response.headers["WWW-Authenticate"] = "Bearer";
  return response;
}

}  // namespace

Router::Router(std::string token, Routes routes) : token_(std::move(token)), routes_(std::move(routes)) {}

bool Router::is_viewer(const Request& request) const {
  const std::string scheme = "bearer ", header = value_of(request.headers, "authorization");
  return token_.empty() || is_same_secret(value_of(request.cookies, "saccade_token"), token_) ||
         (lower_case(header.substr(0, scheme.size())) == scheme &&
          is_same_secret(header.substr(scheme.size()), token_));
}

std::variant<const Route*, Response> Router::find(const Request& request) const {
  if (token_.empty() && !names_this_machine(request))
    return text_response(403, "Without a token, ask for localhost or an IP address.");

  const std::string method = request.method == "HEAD" ? "GET" : request.method;
  std::string allowed;
  for (const Route& route : routes_) {
    if (!matches(route.path, request.path)) continue;
    if (route.method == method) {
      if (route.access == Access::anyone || is_viewer(request)) return &route;
      return needs_token();
    }
    allowed += (allowed.empty() ? "" : ", ") + (route.method == "GET" ? "GET, HEAD" : route.method);
  }
  if (allowed.empty()) return is_viewer(request) ? not_found() : needs_token();
  Response response = text_response(405, "The methods for this path are " + allowed + ".");
  response.headers["Allow"] = allowed;
  return response;
}

}  // namespace saccade::http
