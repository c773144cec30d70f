#include "pipelines/config/reader/setting.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <filesystem>

#include "base/files.h"
#include "base/text.h"
#include "pipelines/sources/common/settings.h"
#include "saccade/error.h"

namespace saccade::config {
namespace {

using Kind = YamlNode::Kind;

constexpr std::size_t kMaxTexts = 10'000;
constexpr std::size_t kMaxShown = 80;
constexpr std::size_t kMaxWordBytes = 64;

bool contains(const std::vector<std::string>& names, const std::string& name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

std::string describe(const YamlNode& node) {
  switch (node.kind) {
    case Kind::null: return "nothing";
    case Kind::list: return "a list";
    case Kind::map: return "a map";
    case Kind::scalar: break;
  }
  return node.text.size() > kMaxShown ? "this text" : "'" + sources::redact(node.text) + "'";
}

std::string signature_of(const YamlNode& node) {
  std::string text;
  try {
    text = expand_variables(node.text);
  } catch (const InputError&) {  // Whoever reads the value reports it.
  }
  for (const YamlNode& child : node.children) text += signature_of(child);
  return fmt::format("{}:{}={}:{}", node.name.size(), node.name, text.size(), text);
}

}  // namespace

bool is_word(const std::string& text) {
  return !text.empty() && text.size() <= kMaxWordBytes &&
         lower_case(text).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-") == std::string::npos;
}

void Setting::fail(const std::string& message) const { problems_->add(node_->line, node_->key, message); }

std::nullopt_t Setting::expected(const std::string& wanted) const {
  fail(fmt::format("expected {}, not {}", wanted, describe(*node_)));
  return std::nullopt;
}

std::optional<std::string> Setting::text() const {
  if (node_ == nullptr) return std::nullopt;
  if (!is(Kind::scalar)) return expected("a single value");
  try {
    std::string expanded = expand_variables(node_->text);
    if (expanded.find('\0') == std::string::npos) return expanded;
    fail("holds a NUL character");
  } catch (const InputError& error) {
    fail(error.what());
  }
  return std::nullopt;
}

std::optional<std::string> Setting::path() const {
  std::optional<std::string> written = text();
  if (!written) return std::nullopt;
  if (written->empty()) return expected("a path");
  if (node_->line == Problems::kChangedOverHttp) {
    fail("only the configuration's own file can name a file");
    return std::nullopt;
  }
  const char* home = std::getenv("HOME");
  if (home != nullptr && written->compare(0, 2, "~/") == 0) written->replace(0, 1, home);
  const auto folder = std::filesystem::absolute(problems_->file()).parent_path();
  std::filesystem::path whole;
  for (const auto& part : folder / *written)  // ".." stays, since a symbolic link may come before it
    if (part != "." && !part.empty()) whole /= part;
  return whole.string();
}

std::optional<bool> Setting::boolean() const {
  const std::optional<std::string> written = text();
  if (!written) return std::nullopt;
  if (contains({"true", "yes", "on"}, lower_case(*written))) return true;
  if (contains({"false", "no", "off"}, lower_case(*written))) return false;
  return expected("true or false");
}

std::optional<double> Setting::number(double least, double most) const {
  const std::optional<std::string> written = text();
  if (!written) return std::nullopt;
  const std::optional<double> value = parse_number(*written);
  if (value && *value >= least && *value <= most) return value;
  return expected(fmt::format("a number from {:g} to {:g}", least, most));
}

std::optional<int> Setting::integer(int least, int most) const {
  const std::optional<std::string> written = text();
  if (!written) return std::nullopt;
  const std::optional<double> value = parse_number(*written);
  if (value && *value >= least && *value <= most && *value == std::floor(*value))
    return static_cast<int>(*value);
  return expected(fmt::format("a whole number from {} to {}", least, most));
}

std::optional<std::chrono::milliseconds> Setting::duration(const std::string& most) const {
  const std::optional<std::string> written = text();
  if (!written) return std::nullopt;
  const auto value = parse_duration(*written);
  if (!value) return expected("a duration such as 500ms, 10s or 1h30m");
  return value <= parse_duration(most) ? value : expected("at most " + most);
}

std::optional<std::int64_t> Setting::size(const std::string& least) const {
  const std::optional<std::string> written = text();
  if (!written) return std::nullopt;
  const auto value = parse_bytes(*written);
  if (!value) return expected("a size such as 500MB or 1.5GiB");
  return value >= parse_bytes(least) ? value : expected("at least " + least);
}

std::optional<std::string> Setting::choice(const std::vector<std::string>& names) const {
  const std::optional<std::string> written = text();
  if (!written) return std::nullopt;
  if (contains(names, lower_case(*written))) return lower_case(*written);
  fail(fmt::format("{} is not allowed; {}", describe(*node_), suggestion(*written, names)));
  return std::nullopt;
}

std::vector<Setting> Setting::children(std::size_t most) const {
  std::vector<Setting> values;
  if (node_->children.size() > most)
    fail(fmt::format("has {} entries, and the limit is {}", node_->children.size(), most));
  else
    for (const YamlNode& child : node_->children) values.emplace_back(&child, *problems_);
  return values;
}

std::vector<Setting> Setting::items(std::size_t most) const {
  if (is(Kind::list)) return children(most);
  if (is(Kind::scalar)) return {*this};
  if (is(Kind::map)) expected("a list");
  return {};
}

std::vector<std::string> Setting::texts() const {
  std::vector<std::string> result;
  for (const Setting& item : items(kMaxTexts))
    if (const std::optional<std::string> written = item.text()) result.push_back(*written);
  return result;
}

std::vector<Setting> Setting::members(std::size_t most) const {
  if (is(Kind::map)) return children(most);
  if (node_ != nullptr && !is(Kind::null)) expected("a map, with a name for each entry");
  return {};
}

SettingMap::SettingMap(const Setting& value) : value_(value) {
  if (value && !value.is(Kind::map) && !value.is(Kind::null)) {
    value.expected("a map of keys");
    value_.node_ = nullptr;
  }
}

Setting SettingMap::operator[](const std::string& name) {
  known_.push_back(name);
  if (value_)
    for (const YamlNode& child : value_.node_->children)
      if (child.name == name) return {&child, *value_.problems_};
  return {nullptr, *value_.problems_};
}

Setting SettingMap::required(const std::string& name) {
  const Setting value = (*this)[name];
  if (!value) missing_.push_back(name);
  return value;
}

std::string SettingMap::signature() const { return value_ ? signature_of(*value_.node_) : ""; }

void SettingMap::finish() const {
  if (!value_) return;
  std::vector<std::string> missing = missing_;
  for (const YamlNode& child : value_.node_->children) {
    if (contains(known_, child.name)) continue;
    const std::string advice = suggestion(child.name, known_);
    value_.problems_->add(child.line, child.key, "unknown key; " + advice);
    // A misspelt key is one mistake, not two.
    const auto meant = [&](const std::string& name) {
      return advice.find("'" + name + "'") != std::string::npos;
    };
    missing.erase(std::remove_if(missing.begin(), missing.end(), meant), missing.end());
  }
  for (const std::string& name : missing) value_.fail(fmt::format("the key '{}' is missing", name));
}

}  // namespace saccade::config
