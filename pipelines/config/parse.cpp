#include "pipelines/config/parse.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "base/files.h"
#include "base/text.h"
#include "pipelines/config/sections.h"
#include "pipelines/http/address.h"
#include "runtime/load/catalogue.h"
#include "runtime/load/model_options.h"

namespace saccade::config {
namespace {

constexpr std::size_t kMaxModels = 32;
constexpr std::size_t kMaxCameras = 256;
constexpr std::size_t kMaxCalibrationInputs = 1024;
constexpr std::size_t kMaxDeviceBytes = 128;

std::string read_model_path(const Setting& value) {
  const std::optional<std::string> text = value.text();
  if (!text) return "";
  return load::is_catalogue_name(*text) ? *text : value.path().value_or("");
}

/// One number or three, as a list or as the command line's A,B,C.
std::vector<float> read_channel_numbers(const Setting& value) {
  std::vector<float> numbers;
  const std::vector<std::string> texts = value.texts();
  for (const std::string& text : texts) {
    for (std::size_t at = 0, end = 0; end != std::string::npos; at = end + 1) {
      end = text.find(',', at);
      const std::optional<float> number = parse_fraction(text.substr(at, end - at));
      if (!number) return value.expected("one number, or three"), std::vector<float>();
      numbers.push_back(*number);
    }
  }
  if (numbers.size() == 2 || numbers.size() > 3) value.fail("expected one number, or three");
  return numbers;
}

ModelConfig read_model(const Setting& value) {
  ModelConfig model{value.name()};
  ModelOptions& options = model.options;
  SettingMap section(value);
  options.model = read_model_path(section.required("path"));
  assign(options.weights, section["weights"].path());
  assign(options.labels, section["labels"].path());
  assign(options.precision, section["precision"].choice({"auto", "fp32", "fp16", "int8"}));
  for (const Setting& input : section["calibration"].items(kMaxCalibrationInputs))
    if (const std::optional<std::string> uri = read_uri(input)) model.calibration.push_back(*uri);
  assign(options.backend,
         section["backend"].choice({"auto", "tensor-core", "dp4a", "cuda", "cudnn", "cpu", "reference"}));
  options.as_sm = section["as-sm"].integer(53, 999);
  options.gpu = section["gpu"].integer(0, 63);
  options.threads = section["threads"].integer(1, 1024);
  options.batch = section["batch"].integer(1, 1024);
  if (const auto size = read_picture_size(section["size"]))
    options.size = fmt::format("{}x{}", size->first, size->second);
  assign(options.score, section["score"].number(0, 1));
  options.classes = section["classes"].texts();
  assign(options.iou, section["iou"].number(0, 1));
  options.mean = read_channel_numbers(section["mean"]);
  options.scale = read_channel_numbers(section["scale"]);
  assign(options.channels, section["channels"].choice({"rgb", "bgr"}));
  assign(options.resize, section["resize"].choice({"stretch", "letterbox", "top-left"}));
  section.finish();
  return model;
}

HttpSettings read_http(const Setting& value) {
  HttpSettings http;
  SettingMap section(value);
  const Setting listen = section["listen"], token = section["token"];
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
  if (const std::optional<std::string> text = token.text()) {
    http.token = *text;
    if (text->empty() || printable(*text) != *text) token.fail("a token is one line of text, and not empty");
  }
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

Config parse_config(Problems& problems) {
  const YamlNode document = read_document(problems);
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
  for (const Setting& camera : read_entries(root.required("cameras"), kMaxCameras, problems))
    config.cameras.push_back(read_camera(camera, model_names));
  read_outputs(root["outputs"], config);
  if (const Setting http = root["http"]) config.http = read_http(http);
  root.finish();

  for (CameraConfig& camera : config.cameras) camera.source.packets = config.clips.has_value();
  return config;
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
