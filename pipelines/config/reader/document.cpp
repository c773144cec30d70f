#include "pipelines/config/reader/document.h"

#include <fmt/core.h>

#include <map>
#include <sstream>
#include <utility>

#include "base/files.h"
#include "base/text.h"
#include "saccade/error.h"

namespace saccade::config {
namespace {

constexpr std::size_t kMaxKeyBytes = 128;

[[noreturn]] void refuse(const Problems& problems, int line, const std::string& cause) {
  throw InputError(fmt::format("{}:{}: {}", problems.file(), line, printable(cause)));
}

bool is_key(const std::string& name) {
  return !name.empty() && name.size() <= kMaxKeyBytes && name.find('\0') == std::string::npos &&
         decode_utf8(name);
}

std::vector<std::string> lines_of(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

/// What yaml-cpp would pass over in silence, or report as something else.
void check_layout(Problems& problems, const std::vector<std::string>& lines) {
  bool started = false, ended = false;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    const std::string& line = lines[i];
    const std::size_t first = line.find_first_not_of(" \t");
    if (first == std::string::npos || line[first] == '#' || line[0] == '%') continue;
    const int number = static_cast<int>(i) + 1;
    if (line[0] == '\t' && line.find(':') != std::string::npos)
      refuse(problems, number, "YAML is indented with spaces, not tabs");
    if (line.compare(0, 3, "---") == 0 || line.compare(0, 3, "...") == 0)
      ended = started;
    else if (ended)
      return problems.add(number, "", "a second YAML document starts here, and a configuration is one");
    else
      started = true;
  }
}

}  // namespace

void check_keys(YamlNode& node, Problems& problems) {
  problems.locate(node.key, node.line);
  const bool is_map = node.kind == YamlNode::Kind::map;
  std::map<std::string, int> lines;
  for (YamlNode& child : std::exchange(node.children, {})) {
    if (is_map && !is_key(child.name)) {
      problems.add(child.line, node.key,
                   fmt::format("a key must be UTF-8 text of 1 to {} bytes", kMaxKeyBytes));
    } else if (is_map && !lines.emplace(child.name, child.line).second) {
      problems.add(child.line, child.key,
                   fmt::format("duplicate key; the first is on line {}", lines[child.name]));
    } else {
      check_keys(child, problems);
      node.children.push_back(std::move(child));
    }
  }
}

YamlNode read_document(Problems& problems) {
  const std::string text = read_text(problems.file(), kMaxYamlBytes);
  check_layout(problems, lines_of(text));
  try {
    YamlNode root = parse_yaml(text);
    check_keys(root, problems);
    return root;
  } catch (const YamlError& error) {
    refuse(problems, error.line, error.cause);
  }
}

}  // namespace saccade::config
