// HTTP requests and responses, as route handlers see them.
#pragma once

#include <functional>
#include <map>
#include <string>

namespace saccade::http {

using Fields = std::map<std::string, std::string>;

/// Empty where there is no such field.
inline std::string value_of(const Fields& fields, const std::string& name) {
  const auto found = fields.find(name);
  return found == fields.end() ? "" : found->second;
}

/// Of a field that is repeated, the first counts.
struct Request {
  std::string method;
  std::string path;  ///< Percent-decoded, like `query` and `cookies`.
  Fields query, cookies;
  Fields headers;  ///< By name in lower case, with the values as they were sent.
  std::string body;
  std::string client;    ///< Its address, as bytes; empty on a Unix socket.
  std::string repeated;  ///< A parameter that the query has more than once.
};

constexpr const char* kPlainText = "text/plain; charset=utf-8";

struct Response {
  int status = 200;
  std::string content_type = kPlainText;
  std::string body;
  std::string file;  ///< When set, this file is the body, and range requests work.
  Fields headers;
  /// When set, it gives the rest of the body piece by piece, and then nothing. An exception cuts the
  /// connection.
  std::function<std::string()> more;
};

inline Response text_response(int status, const std::string& line) {
  return {status, kPlainText, line + "\n"};
}

inline Response not_found() { return text_response(404, "There is no such page."); }

}  // namespace saccade::http
