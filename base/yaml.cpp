#include "base/yaml.h"

#include <fmt/core.h>
#include <yaml-cpp/emitterstyle.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/mark.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <set>
#include <sstream>

namespace saccade {
namespace {

constexpr int kMaxYamlDepth = 16;
/// Aliases can make a small file into a vast tree, so these count what is built.
constexpr std::size_t kMaxYamlNodes = 200'000;
constexpr std::size_t kMaxExpandedBytes = 64 << 20;

/// The parser recurses, and before yaml-cpp 0.7 it does so until the stack overflows.
class NestingGuard final : public YAML::EventHandler {
  using Mark = const YAML::Mark&;
  using Text = const std::string&;
  using Style = YAML::EmitterStyle::value;
  static constexpr int kMaxNesting = 100;

  void OnSequenceStart(Mark mark, Text, YAML::anchor_t, Style) override { enter(mark); }
  void OnMapStart(Mark mark, Text, YAML::anchor_t, Style) override { enter(mark); }
  void OnSequenceEnd() override { --depth_; }
  void OnMapEnd() override { --depth_; }
  void OnDocumentStart(Mark) override {}
  void OnDocumentEnd() override {}
  void OnNull(Mark, YAML::anchor_t) override {}
  void OnAlias(Mark, YAML::anchor_t) override {}
  void OnScalar(Mark, Text, YAML::anchor_t, Text) override {}

  void enter(Mark mark) {
    if (++depth_ > kMaxNesting) throw YamlError(mark.line + 1, "nested too deeply");
  }

  int depth_ = 0;
};

class TreeBuilder {
 public:
  /// `node` comes with its name, key and line.
  void fill(YamlNode& node, const YAML::Node& source, int depth) {
    if (source.IsScalar()) {
      node.kind = YamlNode::Kind::scalar;
      node.text = source.Scalar();
    }
    spend(node, depth);
    if (source.IsMap()) {
      node.kind = YamlNode::Kind::map;
      std::set<std::string> seen;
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
    if (depth > kMaxYamlDepth)
      throw YamlError(node.line, fmt::format("nested deeper than the limit of {} levels", kMaxYamlDepth));
    if (++nodes_ > kMaxYamlNodes || bytes_ > kMaxExpandedBytes)
      throw YamlError(node.line, fmt::format("beyond the limit of {} values or 64 MiB", kMaxYamlNodes));
  }

  /// A map's own keys beat those that it merges, wherever the `<<` stands.
  void add_members(YamlNode& node, const YAML::Node& map, std::set<std::string>& seen, bool merged,
                   int depth) {
    spend(node, depth);
    std::vector<YAML::Node> bases;
    for (const auto& member : map) {
      YamlNode child;
      child.line = member.first.Mark().line + 1;
      child.name = member.first.IsScalar() ? member.first.Scalar() : "";
      child.key = node.key.empty() ? child.name : node.key + "." + child.name;
      if (child.name == "<<") {
        if (!member.second.IsSequence()) bases.push_back(member.second);
        for (std::size_t i = 0; member.second.IsSequence() && i < member.second.size(); ++i)
          bases.push_back(member.second[i]);
      } else if (seen.insert(child.name).second || !merged) {
        fill(child, member.second, depth);
        node.children.push_back(std::move(child));
      } else {
        spend(child, depth);
      }
    }
    for (const YAML::Node& base : bases) {
      if (!base.IsMap()) throw YamlError(node.line, "<< merges a map, such as *defaults");
      add_members(node, base, seen, true, depth + 1);
    }
  }

  std::size_t nodes_ = 0, bytes_ = 0;
};

/// yaml-cpp's messages name what the parser met. These are the usual reasons for it.
std::string syntax_hint(const std::string& text, int wrong_line) {
  std::istringstream stream(text);
  std::string line, hint;
  for (int number = 1; number <= wrong_line && std::getline(stream, line); ++number) {
    if (line.find("\xC2\xA0") != std::string::npos)
      hint = fmt::format(" (line {} has a no-break space, as pasted text may)", number);
    if (line.find('\t') < line.find_first_not_of(" \t")) hint = " (YAML is indented with spaces, not tabs)";
    if (number == wrong_line && line.find("${") != std::string::npos)
      hint = " (inside { } or [ ], put a ${VARIABLE} in quotes)";
  }
  return hint;
}

}  // namespace

YamlNode parse_yaml(const std::string& text) {
  if (text.size() > kMaxYamlBytes)
    throw YamlError(1, fmt::format("it is over the limit of {} bytes", kMaxYamlBytes));
  try {
    std::istringstream stream(text);
    NestingGuard guard;
    YAML::Parser(stream).HandleNextDocument(guard);
    YamlNode root;
    TreeBuilder().fill(root, YAML::Load(text), 0);
    return root;
  } catch (const YAML::Exception& error) {
    const int line = std::max(error.mark.line + 1, 1);
    throw YamlError(line, "not YAML: " + error.msg + syntax_hint(text, line));
  }
}

}  // namespace saccade
