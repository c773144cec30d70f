#include "pipelines/serve/form.h"

#include <algorithm>
#include <cstring>

#include "base/files.h"
#include "base/text.h"
#include "saccade/error.h"

namespace saccade::serve {
namespace {

constexpr std::size_t kMaxBoundaryBytes = 70;
constexpr std::size_t kMaxPartHeadBytes = 4096;
constexpr int kMaxFormParts = 32;
constexpr std::string_view kLineEnd = "\r\n", kHeadEnd = "\r\n\r\n";

/// Of a header such as `form-data; name="image"`. Empty where it has no such parameter.
std::string_view parameter_of(std::string_view header, const char* name) {
  bool quoted = false;
  for (std::size_t start = 0, at = 0; at <= header.size(); ++at) {
    if (at < header.size() && header[at] == '"') quoted = !quoted;
    if (at < header.size() && (quoted || header[at] != ';')) continue;
    const std::string_view item = header.substr(start, at - start);
    start = at + 1;
    const std::size_t equals = item.find('=');
    if (equals == std::string_view::npos || lower_case(std::string(trimmed(item.substr(0, equals)))) != name)
      continue;
    const std::string_view value = trimmed(item.substr(equals + 1));
    return value.size() >= 2 && value.front() == '"' ? value.substr(1, value.size() - 2) : value;
  }
  return {};
}

/// `head` begins with the end of the boundary's line.
std::string name_in(std::string_view head) {
  const std::size_t start = lower_case(std::string(head)).find("\r\ncontent-disposition:");
  if (start == std::string::npos) throw InputError("a part of the form has no Content-Disposition");
  const std::string_view line = head.substr(start + kLineEnd.size());
  return std::string(parameter_of(line.substr(0, line.find(kLineEnd)), "name"));
}

}  // namespace

Form parse_form(const std::string& content_type, std::string_view body) {
  const std::string_view boundary = parameter_of(content_type, "boundary");
  if (lower_case(content_type).rfind("multipart/form-data", 0) != 0 || boundary.empty() ||
      boundary.size() > kMaxBoundaryBytes)
    throw InputError("the body must be multipart/form-data, with a boundary");
  const std::string delimiter = "\r\n--" + std::string(boundary);
  const std::string_view opening = std::string_view(delimiter).substr(kLineEnd.size());
  const auto take_until = [&body](std::string_view end) {
    const std::size_t at = body.find(end);
    if (at == std::string_view::npos) throw InputError("the form is cut short");
    const std::string_view taken = body.substr(0, at);
    body.remove_prefix(at + end.size());
    return taken;
  };

  Form form;
  take_until(opening);
  for (int count = 0; body.substr(0, 2) != "--"; ++count) {
    const std::string_view head = take_until(kHeadEnd);
    if (count == kMaxFormParts || head.size() > kMaxPartHeadBytes)
      throw InputError("the form has too many parts, or a part has too many headers");
    const std::string name = name_in(head);
    form.emplace(name, take_until(delimiter));
  }
  return form;
}

}  // namespace saccade::serve
