#include "pipelines/service/status_document.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/problems.h"
#include "base/utf8.h"

namespace saccade::service {
namespace {

using Json = nlohmann::ordered_json;
using Row = std::vector<std::string>;

double tenths(double value) { return std::round(value * 10) / 10; }

bool is_well(const CameraStatus& camera) {
  return camera.state == CameraState::streaming || camera.state == CameraState::ended;
}

bool is_healthy(const ServiceReport& report) {
  return !report.stalled && std::all_of(report.cameras.begin(), report.cameras.end(), is_well) &&
         std::all_of(report.outputs.begin(), report.outputs.end(),
                     [](const auto& output) { return output.up; }) &&
         std::none_of(report.alarms.begin(), report.alarms.end(),
                      [](const auto& alarm) { return alarm.active; });
}

Json json_of(const CameraStatus& camera) {
  return {{"name", camera.name},
          {"model", camera.model},
          {"state", to_string(camera.state)},
          {"error", camera.error},
          {"width", camera.width},
          {"height", camera.height},
          {"fps", tenths(camera.fps)},
          {"frames", camera.frames},
          {"skipped", camera.skipped},
          {"still", camera.still},
          {"drops", camera.drops},
          {"reconnects", camera.reconnects},
          {"copies", camera.copies},
          {"latency_ms", tenths(camera.latency.recent_ms)},
          {"decoder", camera.decoder},
          {"route", camera.route}};
}

Json json_of(const ModelStatus& model, const ModelFacts& facts) {
  return {{"name", model.name},           {"path", facts.path},   {"backend", facts.backend},
          {"precision", facts.precision}, {"batch", model.batch}, {"frames", model.frames}};
}

Json json_of(const outputs::OutputStatus& output) {
  return {{"name", output.name},     {"type", output.type},    {"state", output.up ? "up" : "down"},
          {"error", output.error},   {"sent", output.sent},    {"dropped", output.dropped},
          {"queued", output.queued}, {"outbox", output.outbox}};
}

Json json_of(const health::AccountStatus& account) {
  return {{"name", account.name},
          {"accepted", account.accepted},
          {"delivered", account.delivered},
          {"waiting", account.waiting()},
          {"dropped", account.dropped}};
}

void add_view(const stages::CameraView& view, Json& camera) {
  camera["stages"] = view.stages;
  if (view.record_stream_up) camera["record_stream"] = *view.record_stream_up ? "up" : "down";
}

std::string cell(const Json& value) {
  return printable(value.is_string() ? value.get<std::string>() : value.dump());
}

std::size_t characters_in(const std::string& text) { return code_points(text).size(); }

/// A row for each of `objects`. `title` heads their names, and `keys` are the other columns.
std::string table(const Json& objects, const std::string& title, const Row& keys) {
  if (objects.empty()) return "";
  std::vector<Row> rows = {{title}};
  for (std::string key : keys) {
    for (char& c : key) c = c == '_' ? ' ' : static_cast<char>(c - 'a' + 'A');
    rows[0].push_back(key);
  }
  for (const Json& object : objects) {
    Row& row = rows.emplace_back(Row{cell(object.at("name"))});
    for (const std::string& key : keys) row.push_back(cell(object.value(key, Json(""))));
  }
  std::vector<std::size_t> widths(keys.size() + 1);
  for (const Row& row : rows)
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], characters_in(row[i]));

  std::string text = "\n";
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i)
      text += row[i] + std::string(widths[i] + 2 - characters_in(row[i]), ' ');
    text.erase(text.find_last_not_of(' ') + 1).push_back('\n');
  }
  return text;
}

std::string uptime_text(std::int64_t seconds) {
  const std::string days = seconds >= 86400 ? fmt::format("{} d ", seconds / 86400) : "";
  return fmt::format("{}{}:{:02}:{:02}", days, seconds / 3600 % 24, seconds / 60 % 60, seconds % 60);
}

std::string troubles(const Json& status) {
  std::string text = status.at("stalled").get<bool>() ? "a detector or a camera is making no progress\n" : "";
  for (const Json& alarm : status.at("alarms")) text += "alarm " + cell(alarm) + "\n";
  for (const std::string kind : {"camera", "output"})
    for (const Json& item : status.at(kind + "s"))
      if (const std::string error = cell(item.at("error")); !error.empty())
        text += fmt::format("{} {}: {}\n", kind, cell(item.at("name")), error);
  for (const Json& account : status.value("accounts", Json::array()))
    for (const auto& loss : account.at("dropped").items())
      text += fmt::format("{}: {} dropped as {} since the start\n", cell(account.at("name")),
                          cell(loss.value()), loss.key());
  for (const Json& change : status.value("changes", Json::array()))
    text += fmt::format("camera {}: {} over HTTP, and so not as in the file\n", cell(change.at("camera")),
                        cell(change.at("change")));
  if (const auto error = status.at("reloads").at("error").get<std::string>(); !error.empty())
    text += "the last reload failed: " + error + "\n";
  return text.empty() ? "" : "\n" + text;
}

}  // namespace

std::string to_json(const ServiceReport& report) {
  const Reloads& reloads = report.reloads;
  Json status = {{"device", report.device},
                 {"version", report.version},
                 {"uptime_s", tenths(report.uptime_s)},
                 {"healthy", is_healthy(report)},
                 {"stalled", report.stalled},
                 {"reloads", {{"done", reloads.done}, {"failed", reloads.failed}, {"error", reloads.error}}}};
  for (const char* key : {"cameras", "models", "outputs", "accounts", "alarms", "changes"})
    status[key] = Json::array();
  for (const CameraStatus& camera : report.cameras) {
    Json& fields = status["cameras"].emplace_back(json_of(camera));
    if (const auto view = report.views.find(camera.name); view != report.views.end())
      add_view(view->second, fields);
  }
  for (const health::AccountStatus& account : report.accounts) status["accounts"].push_back(json_of(account));
  for (const ModelStatus& model : report.models)
    if (const auto facts = report.model_facts.find(model.name); facts != report.model_facts.end())
      status["models"].push_back(json_of(model, facts->second));
  for (const outputs::OutputStatus& output : report.outputs) status["outputs"].push_back(json_of(output));
  for (const health::AlarmStatus& alarm : report.alarms)
    if (alarm.active) status["alarms"].push_back(alarm.name + ": " + alarm.message);
  for (const auto& [camera, change] : report.changes)
    status["changes"].push_back({{"camera", camera}, {"change", change}});
  return json_text(status) + "\n";
}

std::string to_table(const std::string& json) {
  Json status = Json::parse(json);
  for (Json& camera : status.at("cameras"))
    camera["size"] =
        camera.at("width") == 0 ? "" : cell(camera.at("width")) + "x" + cell(camera.at("height"));
  return fmt::format("{}: saccade {}, up {}, {}\n", cell(status.at("device")), cell(status.at("version")),
                     uptime_text(status.at("uptime_s").get<std::int64_t>()),
                     status.at("healthy").get<bool>() ? "healthy" : "needs attention") +
         table(status.at("cameras"), "CAMERA",
               {"state", "size", "fps", "frames", "drops", "reconnects", "copies", "latency_ms", "decoder"}) +
         table(status.at("models"), "MODEL", {"backend", "precision", "batch", "frames", "path"}) +
         table(status.at("outputs"), "OUTPUT", {"type", "state", "sent", "dropped", "outbox"}) +
         troubles(status);
}

std::string to_line(const ServiceReport& report) {
  double fps = 0;
  int streaming = 0;
  for (const CameraStatus& camera : report.cameras)
    if (camera.state == CameraState::streaming) ++streaming, fps += camera.fps;
  std::string line =
      fmt::format("{} of {} cameras streaming, {:.0f} frames/s", streaming, report.cameras.size(), fps);
  if (report.stalled) line += "; a detector or a camera is making no progress";
  for (const outputs::OutputStatus& output : report.outputs)
    if (!output.up)
      line += fmt::format("; {} is down, {} waiting", output.name, output.outbox + output.queued);
  for (const health::AlarmStatus& alarm : report.alarms)
    if (alarm.active) line += "; alarm " + alarm.name;
  if (!report.reloads.error.empty()) line += "; the last reload failed";
  return line;
}

}  // namespace saccade::service
