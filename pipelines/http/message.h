// HTTP requests and responses, as route handlers see them. cpp-httplib stays within this folder.
#pragma once

#include <functional>
#include <map>
#include <string>

namespace saccade::http {

/// A GET or a HEAD: nothing is changed over HTTP.
struct HttpRequest {
  std::string path;  ///< Percent-decoded, like `query`.
  std::map<std::string, std::string> query;
  /// No token is configured, or the request has it, as `Authorization: Bearer TOKEN` or, percent-encoded, in
  /// the cookie `saccade_token`. Without it, answer only with what is the same on every machine.
  bool authorised = false;
};

struct HttpResponse {
  int status = 200;
  std::string content_type = "text/plain; charset=utf-8";
  std::string body;
  std::string file;  ///< When set, this file is the body, and range requests work.
  std::map<std::string, std::string> headers;
};

/// Called on several threads at once. It may wait for a second or so, and an exception is status 500.
using HttpHandler = std::function<HttpResponse(const HttpRequest&)>;

}  // namespace saccade::http
