// The keys of each type of output.
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "base/text.h"
#include "pipelines/config/sections.h"
#include "pipelines/outputs/topics.h"

namespace saccade::config {
namespace {

constexpr std::size_t kMaxOutputs = 32;
constexpr std::size_t kMaxHeaders = 64;
constexpr std::size_t kMaxNameBytes = 64;

bool is_word(const std::string& text) {
  return !text.empty() && text.size() <= kMaxNameBytes &&
         lower_case(text).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-") == std::string::npos;
}

std::string read_existing_file(const Setting& value) {
  const std::optional<std::string> path = value.path();
  if (path && access(path->c_str(), R_OK) != 0)
    value.fail(fmt::format("{}: {}", *path, std::strerror(errno)));
  return path.value_or("");
}

/// What MQTT and the webhook share. `plain` is the scheme without TLS; with an "s" it is the one with.
void read_connection(SettingMap& section, const std::string& plain, outputs::OutputSettings& output) {
  const Setting url = section.required("url");
  std::optional<Url> parsed;
  if (const std::optional<std::string> text = url.text()) {
    output.url = *text;
    parsed = parse_url(*text);
    if (!parsed || (parsed->scheme != plain && parsed->scheme != plain + "s"))
      url.fail(fmt::format("expected {0}://HOST[:PORT] or {0}s://HOST[:PORT]", plain));
    else if (output.type == outputs::OutputType::mqtt && parsed->path.size() > 1)
      url.fail("a broker's URL has no path: the prefix goes in 'topic'");
  }
  if (parsed) output.username = parsed->username, output.password = parsed->password;
  assign(output.username, section["username"].text());
  const Setting password = section["password"];
  assign(output.password, password.text());
  if (password && output.username.empty()) password.fail("needs 'username' too");

  const Setting authority = section["ca_file"], certificate = section["cert_file"], key = section["key_file"];
  output.ca_file = read_existing_file(authority);
  output.cert_file = read_existing_file(certificate);
  output.key_file = read_existing_file(key);
  if (certificate && !key) certificate.fail("needs 'key_file' too");
  if (key && !certificate) key.fail("needs 'cert_file' too");
  if (parsed && parsed->scheme == plain && (authority || certificate))
    url.fail(
        fmt::format("certificates are given, but {0}:// is not encrypted; did you mean {0}s://?", plain));
  assign(output.outbox, section["outbox"].size("32kB"));
}

void read_jsonl(const Setting& value, SettingMap& section, const Config& config,
                outputs::OutputSettings& output) {
  const Setting path = section["path"];
  const std::optional<std::string> text = path.text();
  const bool standard_output = !path || text == "-" || text == "/dev/stdout";
  if (text && !standard_output) assign(output.path, path.path());
  assign(output.max_size, section["max_size"].size("1kB"));
  assign(output.keep, section["keep"].integer(0, 1000));
  const bool shared =
      std::any_of(config.outputs.begin(), config.outputs.end(), [&](const outputs::OutputSettings& other) {
        return other.type == outputs::OutputType::jsonl && other.path == output.path;
      });
  if (shared && standard_output)  // their lines could interleave
    value.fail("another output writes to standard output; one can have 'send: both'");
  else if (shared && !output.path.empty())
    path.fail("another output writes to this file");
}

void read_mqtt(SettingMap& section, const Config& config, outputs::OutputSettings& output) {
  read_connection(section, "mqtt", output);
  const Setting topic = section["topic"];
  output.topic = topic.text().value_or("saccade/" + outputs::topic_level(config.device));
  output.topic.erase(output.topic.find_last_not_of('/') + 1);
  if (topic && !outputs::is_topic_prefix(output.topic))
    topic.expected("a topic with no #, + or control characters");
  assign(output.client_id, section["client_id"].text());
  assign(output.home_assistant, section["home_assistant"].boolean());
}

void read_webhook(SettingMap& section, outputs::OutputSettings& output) {
  read_connection(section, "http", output);
  for (const Setting& header : section["headers"].members(kMaxHeaders)) {
    const std::string text = header.text().value_or("");
    if (!is_word(header.name())) header.fail("a header's name is letters, digits and hyphens");
    if (text.find_first_of("\r\n") != std::string::npos) header.fail("a header is one line");
    output.headers[header.name()] = text;
  }
}

clips::ClipSettings read_clips(SettingMap& section) {
  clips::ClipSettings clips;
  assign(clips.directory, section.required("directory").path());
  assign(clips.before, section["before"].duration("5min"));
  assign(clips.after, section["after"].duration("1h"));
  assign(clips.quota, section["quota"].size("1kB"));
  for (const Setting& item : section["events"].items(kMaxOutputs))
    if (const auto type = item.choice<rules::EventType>(rules::event_type_names()))
      clips.events.push_back(*type);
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
  SettingMap section(value);
  const Setting type_value = section["type"];
  if (!type_value && (value.is(YamlNode::Kind::map) || value.is(YamlNode::Kind::null)))
    value.fail("the key 'type' is missing; the choices are jsonl, mqtt, webhook, clips");
  const std::optional<std::string> type = type_value.choice({"jsonl", "mqtt", "webhook", "clips"});
  if (!type) return;  // the other keys depend on it
  if (type == "clips") {
    if (config.clips) value.fail("there can be only one output of type clips");
    value.call("clips");
    config.clips = read_clips(section);
    return section.finish();
  }
  outputs::OutputSettings output;
  output.type = type == "jsonl"  ? outputs::OutputType::jsonl
                : type == "mqtt" ? outputs::OutputType::mqtt
                                 : outputs::OutputType::webhook;
  output.name = read_name(section["name"], *type, config);
  value.call("output " + output.name);
  output.send = section["send"]
                    .choice<outputs::Send>({"events", "frames", "both"})
                    .value_or(output.type == outputs::OutputType::jsonl ? outputs::Send::frames
                                                                        : outputs::Send::events);
  switch (output.type) {
    case outputs::OutputType::jsonl: read_jsonl(value, section, config, output); break;
    case outputs::OutputType::mqtt: read_mqtt(section, config, output); break;
    case outputs::OutputType::webhook: read_webhook(section, output); break;
  }
  section.finish();
  config.outputs.push_back(std::move(output));
}

}  // namespace

void read_outputs(const Setting& value, Config& config) {
  for (const Setting& item : value.items(kMaxOutputs)) read_output(item, config);
  if (!value || value.is(YamlNode::Kind::null))
    config.outputs.push_back({outputs::OutputType::jsonl, "stdout", outputs::Send::frames});
}

}  // namespace saccade::config
