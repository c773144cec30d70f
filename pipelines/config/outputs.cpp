// The list of outputs. Each type reads its own keys, except for clips, which are a stage of every camera.
#include <fmt/format.h>

#include <algorithm>

#include "base/files.h"
#include "base/log.h"
#include "pipelines/config/sections.h"
#include "pipelines/outputs/registry.h"

namespace saccade::config {
namespace {

constexpr std::size_t kMaxOutputs = 32;

clips::ClipSettings read_clips(SettingMap& keys) {
  clips::ClipSettings clips;
  assign(clips.directory, keys.required("directory").path());
  assign(clips.before, keys["before"].duration("5min"));
  assign(clips.after, keys["after"].duration("1h"));
  assign(clips.quota, keys["quota"].size("1kB"));
  const Setting max_age = keys["max_age"];
  assign(clips.max_age, read_max_age(max_age));
  if (lacks_unit(max_age))  // Release 0.1 took that, so it cannot be refused.
    log::warn("{} has no unit, so clips are deleted after that many SECONDS. For days, write '14 days'",
              max_age.key());
  clips.events = rules::read_event_types(keys["events"]);
  clips.only = rules::read_selection(keys["only"]);
  if (clips.events.empty()) clips.events = clips.only.types;
  return clips;
}

/// The first of a type is named after it, and the next are TYPE-2 and so on.
std::string read_name(const Setting& value, const std::string& type, const Config& config) {
  const auto taken = [&](const std::string& name) {
    return std::any_of(config.outputs.begin(), config.outputs.end(),
                       [&](const outputs::OutputSettings& other) { return other.name == name; });
  };
  if (const std::optional<std::string> name = value.text()) {
    if (!is_word(*name)) value.expected("letters, digits, hyphens and underscores");
    if (taken(*name)) value.fail("another output has this name");
    return *name;
  }
  std::string name = type;
  for (int number = 2; taken(name); ++number) name = fmt::format("{}-{}", type, number);
  return name;
}

void read_output(const Setting& value, Config& config) {
  std::vector<std::string> types = outputs::output_types();
  types.emplace_back("clips");
  SettingMap keys(value);
  const Setting type_value = keys["type"];
  if (!type_value && (value.is(YamlNode::Kind::map) || value.is(YamlNode::Kind::null)))
    value.fail(fmt::format("the key 'type' is missing; the choices are {}", fmt::join(types, ", ")));
  const std::optional<std::string> type = type_value.choice(types);
  if (!type) return;  // the other keys depend on it
  if (type == "clips") {
    if (config.clips) value.fail("there can be only one output of type clips");
    value.call("clips");
    config.clips = read_clips(keys);
    return keys.finish();
  }

  outputs::OutputSettings output = outputs::read_output(*type, read_name(keys["name"], *type, config), keys);
  value.call("output " + output.name);
  keys.finish();
  const auto shares_path = [&](const outputs::OutputSettings& other) { return other.path == output.path; };
  if (output.path && std::any_of(config.outputs.begin(), config.outputs.end(), shares_path)) {
    if (output.path->empty())  // their lines could interleave
      value.fail(
          "another output writes to standard output; give one a 'path', or use one jsonl with 'send: both'");
    else
      keys["path"].fail("another output writes to this file");
  }
  config.outputs.push_back(std::move(output));
}

}  // namespace

std::optional<std::chrono::milliseconds> read_max_age(const Setting& value) {
  const std::optional<std::chrono::milliseconds> age = value.duration("3650d");
  return age && *age < std::chrono::seconds(1) ? value.expected("at least 1s") : age;
}

bool lacks_unit(const Setting& duration) {
  return duration.is(YamlNode::Kind::scalar) && parse_number(duration.text().value_or("")).has_value();
}

void read_outputs(const Setting& value, Config& config) {
  for (const Setting& item : value.items(kMaxOutputs)) read_output(item, config);
  if (value && !value.is(YamlNode::Kind::null)) return;
  SettingMap no_keys(value);
  config.outputs.push_back(outputs::read_output("jsonl", "stdout", no_keys));
}

}  // namespace saccade::config
