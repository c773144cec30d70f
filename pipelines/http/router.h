// The table of routes, and who may use each.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "pipelines/http/message.h"

namespace saccade::http {

enum class Access {
  anyone,  ///< For what is the same on every machine.
  /// Needs the token, where there is one: as `Authorization: Bearer TOKEN`, or in the cookie `saccade_token`.
  viewer,
};

struct Route {
  std::string method;  ///< GET serves HEAD too.
  std::string path;    ///< A final `*` stands for any rest.
  Access access;
  /// Runs on its connection's own thread, so it may wait. An exception is status 500.
  std::function<Response(const Request&)> handler;
  std::size_t max_body_bytes = 0;
};

using Routes = std::vector<Route>;

class Router {
 public:
  /// With no `token`, it refuses requests that name a host other than localhost or an IP address, since a web
  /// page could make those by changing its own DNS.
  Router(std::string token, Routes routes);

  /// The route for a request whose body has yet to be read, or else the response that refuses it.
  std::variant<const Route*, Response> find(const Request& request) const;

 private:
  bool is_viewer(const Request& request) const;

  std::string token_;
  Routes routes_;
};

}  // namespace saccade::http
