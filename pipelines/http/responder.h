// From a request's head to its answer: the method, the token, the host and the range.
#pragma once

#include <string>
#include <utility>

#include "pipelines/http/connection.h"
#include "pipelines/http/message.h"

namespace saccade::http {

class Responder {
 public:
  /// With no `token`, it refuses requests that name a host other than localhost or an IP address, since a web
  /// page could make those by changing its own DNS.
  Responder(std::string token, HttpHandler handler)
      : token_(std::move(token)), handler_(std::move(handler)) {}

  /// Answers a `connection` whose head is whole, and gives up once `stop` has rung. From any thread.
  void answer(const Connection& connection, const Bell& stop) const;

 private:
  const std::string token_;
  const HttpHandler handler_;
};

}  // namespace saccade::http
