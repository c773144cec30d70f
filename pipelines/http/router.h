// The table of routes, and who may use each.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "pipelines/http/message.h"

namespace saccade::http {

enum class Access {
  anyone,  ///< For what is the same on every machine.
  /// Needs the token, where there is one: as `Authorization: Bearer TOKEN`, or in the cookie `saccade_token`.
  viewer,
  /// Needs the admin token, and as a bearer token alone. A browser never adds that by itself, and another
  /// site's script could add it only by leave of CORS headers, which are never sent.
  admin,
};

struct Route {
  std::string method;  ///< GET serves HEAD too.
  std::string path;    ///< A final `*` stands for any rest.
  Access access;
  /// Runs on its connection's own thread, so it may wait. An InputError is status 400, and any other
  /// exception 500.
  std::function<Response(const Request&)> handler;
  std::size_t max_body_bytes = 0;
  std::vector<std::string> parameters;  ///< Under /api/, any other is status 400.
  /// For a protocol that sends the token in the body. Access is then decided once that has been read.
  std::string (*token_in_body)(const Request&) = nullptr;
};

using Routes = std::vector<Route>;

class Router {
 public:
  /// With no `token`, it refuses requests that name a host other than localhost or an IP address, since a web
  /// page could make those by changing its own DNS.
  Router(std::string token, Routes routes, std::string admin_token = "");

  /// The route for a request whose body has yet to be read, or else the response that refuses it.
  std::variant<const Route*, Response> find(const Request& request) const;

  /// The response that refuses a request with a `token_in_body`, once it is whole.
  std::optional<Response> late_refusal(const Request& request, const Route& route) const;

 private:
  class Limits;

  std::optional<Response> refusal(const Request& request, Access access) const;

  std::string token_, admin_token_;
  Routes routes_;
  std::shared_ptr<Limits> limits_;
};

/// Under /api/ and /v1/, a failure's line of text becomes {"error": LINE}.
Response in_form_of(const Request& request, Response response);

}  // namespace saccade::http
