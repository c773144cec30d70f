// Typed reading of a configuration's tree. A mistake is recorded and reading goes on, so nothing here throws.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "pipelines/config/reader/document.h"

namespace saccade::config {

/// A value that may be absent. Each reading is empty when it is absent or wrong.
class Setting {
 public:
  Setting(const YamlNode* node, Problems& problems) : node_(node), problems_(&problems) {}

  explicit operator bool() const { return node_ != nullptr; }
  bool is(YamlNode::Kind kind) const { return node_ != nullptr && node_->kind == kind; }
  /// Its key, in a map.
  const std::string& name() const { return node_->name; }

  /// The whole way to it, such as "cameras.gate.fps".
  const std::string& key() const { return node_->key; }

  /// See `Problems::call`.
  void call(const std::string& name) const { problems_->call(node_->key, name); }

  void fail(const std::string& message) const;
  /// Fails with "expected WANTED, not 'TEXT'". Variables are shown by name, never by value.
  std::nullopt_t expected(const std::string& wanted) const;

  /// With variables expanded.
  std::optional<std::string> text() const;
  /// Absolute. A relative one starts at the configuration's folder.
  std::optional<std::string> path() const;
  std::optional<bool> boolean() const;
  std::optional<double> number(double least, double most) const;
  std::optional<int> integer(int least, int most) const;
  std::optional<std::chrono::milliseconds> duration(const std::string& most) const;
  std::optional<std::int64_t> size(const std::string& least) const;

  /// One of `names`, in any case.
  std::optional<std::string> choice(const std::vector<std::string>& names) const;
  /// `names` are those of the enumerators, in order.
  template <class Enum>
  std::optional<Enum> choice(const std::vector<std::string>& names) const {
    const std::optional<std::string> chosen = choice(names);
    for (std::size_t i = 0; i < names.size(); ++i)
      if (chosen == names[i]) return static_cast<Enum>(i);
    return std::nullopt;
  }

  /// A list's items. A scalar stands for a list of one.
  std::vector<Setting> items(std::size_t most) const;
  std::vector<std::string> texts() const;
  /// The members of a map whose keys are the user's own names.
  std::vector<Setting> members(std::size_t most) const;

 private:
  friend class SettingMap;
  std::vector<Setting> children(std::size_t most) const;

  const YamlNode* node_;
  Problems* problems_;
};

/// A map with fixed keys. The keys asked for are the known ones: `finish` reports the rest.
class SettingMap {
 public:
  explicit SettingMap(const Setting& value);

  Setting operator[](const std::string& name);
  Setting required(const std::string& name);
  void finish() const;

  /// Text that differs if any of its keys or values does, variables expanded. It may hold secrets.
  std::string signature() const;

 private:
  Setting value_;
  std::vector<std::string> known_, missing_;
};

/// Up to 64 letters, digits, hyphens and underscores.
bool is_word(const std::string& text);

/// Keeps the default in `target` where there is no value.
template <class Target, class Source>
void assign(Target& target, const std::optional<Source>& source) {
  if (source) target = static_cast<Target>(*source);
}

}  // namespace saccade::config
