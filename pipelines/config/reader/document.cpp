#include "pipelines/config/reader/document.h"

#include <fmt/core.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <map>
#include <sstream>

#include "base/files.h"
#include "base/text.h"
#include "saccade/error.h"

namespace saccade::config {
namespace {

constexpr std::int64_t kMaxBytes = 1 << 20;
constexpr int kMaxDepth = 16;
constexpr std::size_t kMaxKeyBytes = 128;
/// Aliases can make a small file into a vast tree, so these count what is built.
constexpr std::size_t kMaxNodes = 200'000;
constexpr std::size_t kMaxExpandedBytes = 64 << 20;

[[noreturn]] void refuse(const Problems& problems, int line, const std::string& cause) {
  throw InputError(fmt::format("{}:{}: {}", problems.file(), line, printable(cause)));
}

bool is_key(const std::string& name) {
  return !name.empty() && name.size() <= kMaxKeyBytes && name.find('\0') == std::string::npos &&
         decode_utf8(name);
}

class Builder {
 public:
  explicit Builder(Problems& problems) : problems_(problems) {}

  /// `node` comes with its name, key and line.
  void fill(YamlNode& node, const YAML::Node& source, int depth) {
    if (source.IsScalar()) node.kind = YamlNode::Kind::scalar, node.text = source.Scalar();
    spend(node, depth);
    problems_.locate(node.key, node.line);
    if (source.IsMap()) {
      node.kind = YamlNode::Kind::map;
      std::map<std::string, int> seen;
      add_members(node, source, seen, false, depth + 1);
    } else if (source.IsSequence()) {
      node.kind = YamlNode::Kind::list;
      for (const YAML::Node& item : source) {
        YamlNode child;
        child.key = fmt::format("{}[{}]", node.key, node.children.size());
        child.line = item.IsNull() ? node.line : item.Mark().line + 1;
        fill(child, item, depth + 1);
        node.children.push_back(std::move(child));
      }
    }
  }

 private:
  void spend(const YamlNode& node, int depth) {
    bytes_ += node.key.size() + node.text.size();
    if (depth > kMaxDepth)
      refuse(problems_, node.line, fmt::format("nested deeper than the limit of {} levels", kMaxDepth));
    if (++nodes_ > kMaxNodes || bytes_ > kMaxExpandedBytes)
      refuse(problems_, node.line, fmt::format("beyond the limit of {} values or 64 MiB", kMaxNodes));
  }

  /// A map's own keys beat those that it merges, wherever the `<<` stands.
  void add_members(YamlNode& node, const YAML::Node& map, std::map<std::string, int>& seen, bool merged,
                   int depth) {
    spend(node, depth);
    std::vector<YAML::Node> bases;
    for (const auto& member : map) {
      YamlNode child;
      child.line = member.first.Mark().line + 1;
      child.name = member.first.IsScalar() ? member.first.Scalar() : "";
      if (!is_key(child.name)) {
        spend(node, depth);
        problems_.add(child.line, node.key,
                      fmt::format("a key must be UTF-8 text of 1 to {} bytes", kMaxKeyBytes));
        continue;
      }
      child.key = node.key.empty() ? child.name : node.key + "." + child.name;
      if (child.name == "<<") {
        if (!member.second.IsSequence()) bases.push_back(member.second);
        for (std::size_t i = 0; member.second.IsSequence() && i < member.second.size(); ++i)
          bases.push_back(member.second[i]);
      } else if (const auto [first, added] = seen.emplace(child.name, child.line); added) {
        fill(child, member.second, depth);
        node.children.push_back(std::move(child));
      } else {
        spend(child, depth);
        if (!merged)
          problems_.add(child.line, child.key,
                        fmt::format("duplicate key; the first is on line {}", first->second));
      }
    }
    for (const YAML::Node& base : bases) {
      if (!base.IsMap()) refuse(problems_, node.line, "<< merges a map, such as *defaults");
      add_members(node, base, seen, true, depth + 1);
    }
  }

  Problems& problems_;
  std::size_t nodes_ = 0, bytes_ = 0;
};

std::vector<std::string> lines_of(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

/// yaml-cpp's messages name what the parser met. These are the usual reasons for it.
std::string hint(const std::vector<std::string>& lines, int number) {
  if (number < 1 || number > static_cast<int>(lines.size())) return "";
  const std::string& line = lines[number - 1];
  if (line.find('\t') < line.find_first_not_of(" \t")) return " (YAML is indented with spaces, not tabs)";
  if (line.find("${") != std::string::npos) return " (inside { } or [ ], put a ${VARIABLE} in quotes)";
  for (int earlier = number; earlier >= 1; --earlier)
    if (lines[earlier - 1].find("\xC2\xA0") != std::string::npos)
      return fmt::format(" (line {} has a no-break space, as pasted text may)", earlier);
  return "";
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

YamlNode read_document(Problems& problems) {
  const std::string text = read_text(problems.file(), kMaxBytes);
  const std::vector<std::string> lines = lines_of(text);
  check_layout(problems, lines);
  try {
    YamlNode root;
    Builder(problems).fill(root, YAML::Load(text), 0);
    return root;
  } catch (const YAML::Exception& error) {
    const int line = std::max(error.mark.line + 1, 1);
    // "bad file" is how yaml-cpp reports its own limit on nesting.
    refuse(problems, line,
           error.msg == "bad file" ? "nested too deeply" : "not YAML: " + error.msg + hint(lines, line));
  }
}

}  // namespace saccade::config
