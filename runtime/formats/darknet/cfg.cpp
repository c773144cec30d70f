#include "runtime/formats/darknet/cfg.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <sstream>

#include "base/files.h"
#include "runtime/formats/common/model_files.h"

namespace saccade::darknet {
namespace {

constexpr int kMaxInteger = 1 << 24;
constexpr std::size_t kMaxLineBytes = 1 << 16;
constexpr int kMaxLines = 1000000;

std::string canonical(const std::string& type) {
  static const std::map<std::string, std::string> kAliases{
      {"network", "net"},  {"convolutional", "conv"}, {"max", "maxpool"},
      {"avg", "avgpool"},  {"conn", "connected"},     {"local_avg", "local_avgpool"},
      {"soft", "softmax"}, {"normalization", "lrn"},  {"silence", "empty"}};
  const auto alias = kAliases.find(type);
  return alias == kAliases.end() ? type : alias->second;
}

/// Darknet drops blanks even inside a value. It keeps trailing comments, by accident, which we do not.
std::string bare(std::string line) {
  line.erase(std::min(line.find_first_of("#;"), line.size()));
  // Text from a web page has no-break spaces, and files joined end to end have byte-order marks inside.
  for (const std::string_view unseen : {"\xC2\xA0", "\xEF\xBB\xBF"})
    for (std::size_t at = 0; (at = line.find(unseen, at)) != std::string::npos;)
      line.replace(at, unseen.size(), unseen.size(), ' ');
  line.erase(std::remove_if(line.begin(), line.end(), [](char c) { return c == ' ' || c == '\t'; }),
             line.end());
  return line;
}

}  // namespace

void Section::set(const std::string& key, const std::string& value, int line) {
  entries_.insert({key, {value, line}});
  std::string lower = key;
  for (char& c : lower)
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  if (lower != key) miscased_.emplace(lower, line);
}

bool Section::has(const std::string& key) const {
  if (entries_.count(key) != 0) return true;
  if (miscased_.count(key) == 0) return false;
  throw InputError(
      fmt::format("line {}: write {}= in lower case, or remove it, since Darknet would ignore it",
                  miscased_.at(key), key));
}

void Section::refuse(const std::string& key, const std::string& expected) const {
  const Entry& entry = entries_.at(key);
  throw InputError(fmt::format("line {}: {}={:.60} should be {}", entry.line, key, entry.value, expected));
}

std::string Section::text(const std::string& key, const std::string& otherwise) const {
  return has(key) ? entries_.at(key).value : otherwise;
}

std::vector<float> Section::numbers(const std::string& key) const {
  std::vector<float> result;
  std::istringstream list(text(key, ""));
  for (std::string item; std::getline(list, item, ',');) {
    const auto value = parse_number(item);
    if (!value || std::abs(*value) > kMaxInteger)
      refuse(key, fmt::format("numbers of at most {}", kMaxInteger));
    result.push_back(static_cast<float>(*value));
  }
  return result;
}

std::vector<int> Section::integers(const std::string& key) const {
  std::vector<int> result;
  for (const float value : numbers(key)) result.push_back(static_cast<int>(value));
  return result;
}

float Section::number(const std::string& key, float otherwise) const {
  const std::vector<float> values = numbers(key);
  if (values.size() > 1) refuse(key, "one number");
  return values.empty() ? otherwise : values[0];
}

int Section::integer(const std::string& key, int otherwise) const {
  return has(key) ? static_cast<int>(number(key, 0)) : otherwise;
}

int Section::count(const std::string& key, int otherwise, int least) const {
  const int value = integer(key, otherwise);
  if (has(key) && value < least) refuse(key, fmt::format("at least {}", least));
  return value;
}

int Section::channels(const std::string& key, int otherwise) const {
  const int value = count(key, otherwise);
  if (value > formats::kMaxChannels)
    refuse(key, fmt::format("within the limit of {}", formats::kMaxChannels));
  return value;
}

std::vector<Section> parse_cfg(const std::string& text) {
  std::vector<Section> sections;
  std::istringstream lines(text);
  int number = 0;
  for (std::string line; std::getline(lines, line);) {
    if (++number > kMaxLines || line.size() > kMaxLineBytes)
      throw InputError(fmt::format("line {}: it is past the limit of {} lines, each of {} bytes", number,
                                   kMaxLines, kMaxLineBytes));
    line = bare(std::move(line));
    if (line.empty()) continue;
    const std::size_t equals = line.find('=');
    if (line.front() == '[' && line.back() == ']') {
      if (sections.size() > kMaxNodes) throw InputError(fmt::format("it has more than {} layers", kMaxNodes));
      sections.emplace_back(canonical(line.substr(1, line.size() - 2)), number);
    } else if (sections.empty()) {
      break;
    } else if (equals == std::string::npos) {
      throw InputError(fmt::format("line {}: '{:.60}' is neither a [section] nor key=value", number, line));
    } else if (equals + 1 < line.size()) {
      sections.back().set(line.substr(0, equals), line.substr(equals + 1), number);
    }
  }
  if (sections.empty() || sections[0].type() != "net") {
    throw InputError("it does not begin with [net], so it is not a Darknet .cfg");
  }
  if (sections.size() == 1) throw InputError("it has no layers after [net]");
  return sections;
}

}  // namespace saccade::darknet
