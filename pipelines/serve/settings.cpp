#include "pipelines/serve/settings.h"

#include <fmt/core.h>
#include <sys/un.h>

#include <algorithm>

#include "base/problems.h"
#include "base/url.h"
#include "pipelines/http/address.h"
#include "runtime/load/labels.h"

namespace saccade::serve {
namespace {

constexpr std::string_view kIpc = "ipc://", kTcp = "tcp://";

std::string read_endpoint(const config::Setting& value, bool may_be_open) {
  const std::optional<std::string> text = value.text();
  if (!text) return "";
  const std::string path = socket_path_of(*text);
  if (path.size() > 1 && path[0] == '/' && printable(path) == path) {
    if (path.size() >= sizeof(sockaddr_un::sun_path))
      value.fail(fmt::format("a socket's path has at most {} bytes", sizeof(sockaddr_un::sun_path) - 1));
    return *text;
  }
  std::optional<Endpoint> tcp;
  if (text->rfind(kTcp, 0) == 0) {
    const std::string address = text->substr(kTcp.size());
    tcp = parse_endpoint(address.rfind("*:", 0) == 0 ? "0.0.0.0" + address.substr(1) : address);
  }
  if (!tcp || tcp->port == 0 || !http::is_numeric_or_localhost(tcp->host)) {
    value.expected("ipc:///PATH or tcp://ADDRESS:PORT");
    return "";
  }
  if (!http::is_loopback(tcp->host) && !may_be_open)
    value.fail("ZMQ has no token, so listening beyond loopback needs 'zmq_open_to_network: true'");
  const std::string host = tcp->host == "localhost" ? "127.0.0.1" : tcp->host;
  return fmt::format("{}{}:{}", kTcp, host.find(':') != std::string::npos ? "[" + host + "]" : host,
                     tcp->port);
}

std::string read_served_model(const config::Setting& value, const std::vector<std::string>& models) {
  const std::optional<std::string> name = value.text();
  if (!name) return models.size() == 1 ? models.front() : "";
  if (std::find(models.begin(), models.end(), *name) == models.end())
    value.fail(fmt::format("there is no model '{}'; {}", *name, suggestion(*name, models)));
  return *name;
}

}  // namespace

Settings read_settings(const config::Setting& value, const std::vector<std::string>& models, bool has_http) {
  Settings settings;
  config::SettingMap section(value);
  settings.model =
      read_served_model(models.size() > 1 ? section.required("model") : section["model"], models);
  const config::Setting zmq = section["zmq"], labelmap = section["labelmap"];
  settings.zmq = read_endpoint(zmq, section["zmq_open_to_network"].boolean().value_or(false));
  settings.bgr = section["channels"].choice({"rgb", "bgr"}) == "bgr";
  if (const std::optional<std::string> name = labelmap.text())
    settings.labelmap = load::is_built_in_labels(*name) ? *name : labelmap.path().value_or("");
  if (!zmq && !has_http) value.fail("nothing could reach it: give it 'zmq', or add 'http'");
  section.finish();
  return settings;
}

std::string socket_path_of(const std::string& endpoint) {
  return endpoint.rfind(kIpc, 0) == 0 ? endpoint.substr(kIpc.size()) : "";
}

}  // namespace saccade::serve
