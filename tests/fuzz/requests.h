// A request as text, put to the service's routes without a socket.
#pragma once

#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "base/url.h"
#include "pipelines/http/router.h"
#include "saccade/error.h"

namespace saccade::fuzz {

/// The first few, of those that zero bytes part.
inline std::vector<std::string> parts_of(std::string_view bytes) {
  std::vector<std::string> parts;
  std::istringstream stream{std::string(bytes)};
  for (std::string part; parts.size() < 8 && std::getline(stream, part, '\0');) parts.push_back(part);
  return parts;
}

/// From "METHOD PATH?QUERY", and then the body on further lines. It comes from the admin.
inline http::Request request_of(const std::string& text) {
  http::Request request;
  std::string target, path;
  std::istringstream lines(text);
  std::getline(std::getline(std::getline(lines, request.method, ' '), target), request.body, '\0');
  std::istringstream fields(target);
  std::getline(fields, path, '?');
  request.path = percent_decode(path);
  for (std::string name, value; std::getline(fields, name, '='); value.clear()) {
    std::getline(fields, value, '&');
    request.query.emplace(percent_decode(name), percent_decode(value));
  }
  request.headers["authorization"] = "Bearer admin";
  return request;
}

/// With the whole of its body. What the server would make status 500 is thrown.
inline http::Response answer(const http::Routes& routes, const http::Request& request) try {
  const http::Router router("viewer", routes, "admin");
  const auto found = router.find(request);
  if (const auto* refusal = std::get_if<http::Response>(&found)) return *refusal;
  http::Response response = std::get<const http::Route*>(found)->handler(request);
  for (std::string piece; response.more && !(piece = response.more()).empty();) response.body += piece;
  return response;
} catch (const InputError& error) {
  return http::in_form_of(request, http::text_response(400, error.what()));
}

}  // namespace saccade::fuzz
