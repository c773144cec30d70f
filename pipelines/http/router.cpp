#include "pipelines/http/router.h"

#include <openssl/crypto.h>

#include <algorithm>
#include <mutex>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/join.h"
#include "base/problems.h"
#include "base/text.h"
#include "base/url.h"
#include "pipelines/core/result.h"
#include "pipelines/http/address.h"
#include "pipelines/http/allowance.h"

namespace saccade::http {
namespace {

/// Takes as long wherever the difference is.
bool is_same_secret(const std::string& given, const std::string& secret) {
  return !secret.empty() && given.size() == secret.size() &&
         CRYPTO_memcmp(given.data(), secret.data(), secret.size()) == 0;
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

Response too_many(const std::string& line) {
  Response response = text_response(429, line);
  response.headers["Retry-After"] = "1";
  return response;
}

std::string bearer_token(const Request& request) {
  const std::string scheme = "bearer ", header = value_of(request.headers, "authorization");
  return lower_case(header.substr(0, scheme.size())) == scheme ? header.substr(scheme.size()) : "";
}

bool is_api(const Request& request) { return request.path.rfind("/api/", 0) == 0; }

std::optional<Response> wrong_parameter(const Request& request, const std::vector<std::string>& known) {
  for (const auto& parameter : request.query)
    if (std::count(known.begin(), known.end(), parameter.first) == 0 && !parameter.first.empty())
      return text_response(
          400, "unknown parameter '" + parameter.first + "'; " + suggestion(parameter.first, known));
  if (request.repeated.empty()) return std::nullopt;
  return text_response(400, "the parameter '" + request.repeated + "' is given more than once");
}

}  // namespace

/// docs/service.md states them.
class Router::Limits {
 public:
  /// Whether the client may be told if its token is right.
  bool admits_attempt(const std::string& client, bool wrong) {
    const std::lock_guard lock(mutex_);
    const auto known = guesses_.find(client);
    if (known != guesses_.end() && known->second.is_spent()) return false;
    if (!wrong || client.empty()) return true;
    if (known == guesses_.end() && guesses_.size() >= kMaxClients)
      guesses_.erase(std::min_element(guesses_.begin(), guesses_.end(),
                                      [](const auto& a, const auto& b) { return a.second < b.second; }));
    guesses_.try_emplace(client, kGuessesAtOnce, std::chrono::seconds(1)).first->second.spend();
    return true;
  }

  bool admits_change() {
    const std::lock_guard lock(mutex_);
    if (changes_.is_spent()) return false;
    changes_.spend();
    return true;
  }

 private:
  static constexpr std::size_t kMaxClients = 1024;
  static constexpr int kGuessesAtOnce = 100, kChangesAtOnce = 120;

  std::mutex mutex_;
  std::map<std::string, Allowance> guesses_;
  Allowance changes_{kChangesAtOnce, std::chrono::seconds(1)};
};

Router::Router(std::string token, Routes routes, std::string admin_token)
    : token_(std::move(token)),
      admin_token_(std::move(admin_token)),
      routes_(std::move(routes)),
      limits_(std::make_shared<Limits>()) {}

std::optional<Response> Router::refusal(const Request& request, Access access) const {
  if (access == Access::anyone || (access == Access::viewer && token_.empty())) return std::nullopt;
  const std::string bearer = bearer_token(request), cookie = value_of(request.cookies, "saccade_token");
  const bool admin = is_same_secret(bearer, admin_token_);
  const bool viewer = admin || is_same_secret(bearer, token_) || is_same_secret(cookie, token_);
  const bool wrong = bearer.empty() ? !viewer : !admin && !is_same_secret(bearer, token_);
  if (!(bearer.empty() && cookie.empty()) && !limits_->admits_attempt(request.client, wrong))
    return too_many("Too many wrong tokens have come from this address.");

  if (access == Access::viewer) return viewer ? std::nullopt : std::optional(needs_token());
  if (admin_token_.empty() && (viewer || token_.empty()))
    return text_response(403, "Nothing can be changed, since the configuration has no http.admin_token.");
  if (!admin)
    return viewer ? text_response(403, "This needs the admin token, as a bearer token.") : needs_token();
  if (request.method != "GET" && !limits_->admits_change())
    return too_many("Too many changes have been asked for.");
  return std::nullopt;
}

std::variant<const Route*, Response> Router::find(const Request& request) const {
  if (token_.empty() && !names_this_machine(request))
    return text_response(403, "Without a token, ask for localhost or an IP address.");

  const std::string method = request.method == "HEAD" ? "GET" : request.method;
  std::vector<std::string> allowed;
  for (const Route& route : routes_) {
    if (!matches(route.path, request.path)) continue;
    if (route.method == method) {
      std::optional<Response> refused = route.token_in_body ? std::nullopt : refusal(request, route.access);
      if (!refused && is_api(request)) refused = wrong_parameter(request, route.parameters);
      if (refused) return *refused;
      return &route;
    }
    allowed.push_back(route.method == "GET" ? "GET, HEAD" : route.method);
  }
  if (allowed.empty()) return refusal(request, Access::viewer).value_or(not_found());
  Response response = text_response(405, "The methods for this path are " + join(allowed) + ".");
  response.headers["Allow"] = join(allowed);
  return response;
}

std::optional<Response> Router::late_refusal(const Request& request, const Route& route) const {
  if (route.token_in_body == nullptr) return std::nullopt;
  Request head{request.method, request.path, {}, request.cookies, request.headers, "", request.client};
  if (const std::string token = route.token_in_body(request); !token.empty())
    head.headers["authorization"] = "Bearer " + token;
  return refusal(head, route.access);
}

Response in_form_of(const Request& request, Response response) {
  const bool speaks_json = is_api(request) || request.path.rfind("/v1/", 0) == 0;
  if (!speaks_json || response.status < 400 || response.content_type != kPlainText) return response;
  response.content_type = "application/json";
  response.body = json_text({{"error", response.body.substr(0, response.body.size() - 1)}}) + "\n";
  return response;
}

}  // namespace saccade::http
