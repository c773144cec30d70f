#include "pipelines/config/parse.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "base/files.h"
#include "base/text.h"
#include "base/url.h"
#include "pipelines/config/sections.h"
#include "pipelines/http/address.h"
#include "runtime/load/option_table.h"

namespace saccade::config {
namespace {

constexpr std::size_t kMaxModels = 32;
constexpr std::size_t kMaxCameras = 256;
constexpr std::size_t kMaxCalibrationInputs = 1024;
constexpr std::size_t kMaxDeviceBytes = 128;

void read_option(const load::Option& option, const Setting& value, ModelOptions& options) {
  std::vector<std::string> texts;
  std::optional<std::string> text;
  const auto* file = std::get_if<load::rule::File>(&option.rule);
  if (option.is_list())
    texts = value.texts();
  else if (const auto* choice = std::get_if<load::rule::Choice>(&option.rule))
    text = value.choice(choice->names);
  else
    text = value.text();
  if (text && file != nullptr && (file->is_name == nullptr || !file->is_name(*text))) text = value.path();
  if (text) texts = {*text};
  if (texts.empty() || option.read(texts, options)) return;
  if (value.is(YamlNode::Kind::list))
    value.fail("expected " + option.allowed());
  else
    value.expected(option.allowed());
}

ModelConfig read_model(const Setting& value) {
  ModelConfig model{value.name()};
  SettingMap section(value);
  for (const load::Option& option : load::option_table())
    read_option(option, option.names_the_model() ? section.required(option.key()) : section[option.key()],
                model.options);
  for (const Setting& input : section["calibration"].items(kMaxCalibrationInputs))
    if (const std::optional<std::string> uri = read_uri(input)) model.calibration.push_back(*uri);
  section.finish();
  return model;
}

std::optional<history::Settings> read_history(const Setting& value) {
  history::Settings settings;
  if (value.is(YamlNode::Kind::scalar))
    return value.boolean().value_or(true) ? std::optional(settings) : std::nullopt;
  SettingMap section(value);
  if (const Setting max_age = section["max_age"]; lacks_unit(max_age))
    max_age.expected("a duration with its unit, such as 90 days");
  else
    assign(settings.max_age, read_max_age(max_age));
  assign(settings.max_size, section["max_size"].size("100kB"));
  section.finish();
  return settings;
}

std::string read_token(const Setting& value) {
  const std::optional<std::string> text = value.text();
  if (text && (text->empty() || printable(*text) != *text))
    value.fail("a token is one line of text, and not empty");
  return text.value_or("");
}

HttpSettings read_http(const Setting& value) {
  HttpSettings http;
  SettingMap section(value);
  const Setting listen = section["listen"], token = section["token"], admin_token = section["admin_token"];
  if (const std::optional<std::string> text = listen.text()) {
    const std::optional<Endpoint> endpoint =
        parse_endpoint(parse_number(*text) ? http.host + ":" + *text : *text);
    if (endpoint && endpoint->port != 0 &&
        (endpoint->host.empty() || http::is_numeric_or_localhost(endpoint->host))) {
      http.host = endpoint->host.empty() ? "0.0.0.0" : endpoint->host;
      http.port = endpoint->port;
    } else {
      listen.expected("an IP address and a port, such as 127.0.0.1:8640");
    }
  }
  http.token = read_token(token);
  http.admin_token = read_token(admin_token);
  if (!http.token.empty() && http.admin_token == http.token)
    admin_token.fail("it must differ from 'token', or every viewer could make changes");
  if (!token && !http::is_loopback(http.host)) listen.fail("listening beyond loopback needs a 'token'");
  section.finish();
  return http;
}

std::string read_device(const Setting& value) {
  const std::optional<std::string> name = value.text();
  if (name && (name->empty() || name->size() > kMaxDeviceBytes || !decode_utf8(*name)))
    value.fail(fmt::format("a name is UTF-8 text of 1 to {} bytes", kMaxDeviceBytes));
  char host[256] = {};
  return name.value_or(gethostname(host, sizeof host - 1) == 0 && host[0] != '\0' ? host : "saccade");
}

std::string read_state_directory(const Setting& value, const std::string& config_path) {
  return value.path().value_or(default_state_directory(config_path));
}

/// The members of `models` or `cameras`, of which there must be one at least.
std::vector<Setting> read_entries(const Setting& value, std::size_t most, const Problems& problems) {
  std::vector<Setting> entries = value.members(most);
  if (value && entries.empty() && !problems.any_at(value.name())) value.fail("needs one entry or more");
  return entries;
}

}  // namespace

std::string default_state_directory(const std::string& config_path) {
  const char* given = std::getenv("STATE_DIRECTORY");  // systemd's, which may list several
  if (given != nullptr && given[0] != '\0') {
    const std::string list = given;
    return std::filesystem::absolute(list.substr(0, list.find(':'))).string();
  }
  return (std::filesystem::absolute(config_path).parent_path() / "state").string();
}

Config parse_config(const YamlNode& document, Problems& problems) {
  Config config;
  SettingMap root(Setting(&document, problems));

  const Setting version = root["version"];
  if (const std::optional<std::string> text = version.text(); text && text != "1")
    version.expected("1, the only version that this saccade reads");
  config.device = read_device(root["device"]);
  config.state_directory = read_state_directory(root["state_directory"], problems.file());

  std::vector<std::string> model_names;
  for (const Setting& model : read_entries(root.required("models"), kMaxModels, problems)) {
    config.models.push_back(read_model(model));
    model_names.push_back(model.name());
  }
  read_outputs(root["outputs"], config);
  config.history = read_history(root["history"]);
  if (const Setting http = root["http"]) config.http = read_http(http);
  if (const Setting served = root["serve"])
    config.serve = serve::read_settings(served, model_names, config.http.has_value());
  const bool needs_cameras = !config.can_be_changed() && !config.serve;
  for (const Setting& camera : needs_cameras ? read_entries(root.required("cameras"), kMaxCameras, problems)
                                             : root["cameras"].members(kMaxCameras))
    config.cameras.push_back(read_camera(camera, model_names, config));
  root.finish();
  return config;
}

std::optional<std::string> state_directory_in(const YamlNode& document, const std::string& config_path) {
  Problems ignored(config_path);
  return SettingMap(Setting(&document, ignored))["state_directory"].path();
}

std::string state_directory_of(const std::string& config_path) {
  Problems others(config_path), problems(config_path);
  const YamlNode document = read_document(others);
  std::string directory =
      read_state_directory(SettingMap(Setting(&document, problems))["state_directory"], config_path);
  problems.throw_if_any();
  return directory;
}

}  // namespace saccade::config
