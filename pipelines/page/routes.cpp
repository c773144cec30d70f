#include "pipelines/page/routes.h"

#include <cstdlib>
#include <nlohmann/json.hpp>

#include "base/files.h"
#include "pipelines/page/assets.h"
#include "pipelines/page/history_routes.h"

namespace saccade::page {
namespace {

using Json = nlohmann::ordered_json;

http::Response json_response(const Json& json) { return {200, "application/json", json_text(json)}; }

Json json_of(rules::Point point) { return Json::array({point.x, point.y}); }

Json json_of(const rules::Polygon& polygon) {
  Json points = Json::array();
  for (const rules::Point point : polygon) points.push_back(json_of(point));
  return points;
}

Json json_of(const stages::CameraView& camera) {
  Json zones = Json::array(), lines = Json::array(), masks = Json::array();
  for (const stages::ZoneView& zone : camera.zones)
    zones.push_back({{"name", zone.name}, {"polygon", json_of(zone.polygon)}, {"occupancy", zone.occupancy}});
  for (const stages::LineView& line : camera.lines)
    lines.push_back({{"name", line.name},
                     {"from", json_of(line.from)},
                     {"to", json_of(line.to)},
                     {"names", {{"left", line.left_name}, {"right", line.right_name}}}});
  for (const rules::Polygon& mask : camera.masks) masks.push_back(json_of(mask));
  return {{"name", camera.name},
          {"zones", zones},
          {"lines", lines},
          {"masks", masks},
          {"scaled_copies", camera.scaled_copies}};
}

http::Response counts(const analysis::Analysis& analysis, const http::Request&) {
  return json_response(analysis.counts().report());
}

/// With no history, the page shows the events that are in memory.
http::Response state(const analysis::Analysis& analysis, const history::History& history, bool can_change) {
  Json cameras = Json::array(), events = Json::array();
  for (const stages::CameraView& camera : analysis.views()) cameras.push_back(json_of(camera));
  for (const rules::Event& event : history.is_on() ? std::deque<rules::Event>() : analysis.recent_events()) {
    Json& row = events.emplace_back();
    row["time"] = event.time.time_since_epoch() / std::chrono::milliseconds(1);
    rules::add_fields(event, row);
  }
  return json_response({{"cameras", cameras},
                        {"counts", analysis.counts().report()},
                        {"events", events},
                        {"history", history.is_on() ? Json(history.revision()) : Json()},
                        {"can_change", can_change}});
}

http::Response picture(const analysis::Analysis& analysis, const http::Request& request) {
  const std::optional<stages::CameraView> camera = analysis.view(http::value_of(request.query, "camera"));
  if (!camera || !camera->preview) return http::not_found();
  const std::int64_t seen = std::strtoll(http::value_of(request.query, "seen").c_str(), nullptr, 10);
  return {200, "application/octet-stream", camera->preview->next(seen)};
}

http::Response clip(const analysis::Analysis& analysis, const http::Request& request) {
  const std::string name = request.path.substr(request.path.find('/', 1) + 1);
  const std::shared_ptr<clips::ClipStore> store = analysis.clip_store();
  const std::string path = store ? store->find(name) : "";
  if (path.empty()) return http::not_found();
  if (extension_of(name) == ".mp4")
    for (const stages::CameraView& camera : analysis.views())
      if (camera.withholds_clips && clips::ClipStore::may_be_of(name, camera.name))
        return http::text_response(403,
                                   "This camera has blur, and its clips are not blurred. They are served "
                                   "only with serve_unblurred_clips: true.");
  return {200, extension_of(name) == ".mp4" ? "video/mp4" : "image/jpeg", "", path};
}

}  // namespace

http::Routes page_routes(const analysis::Analysis& analysis, const history::History& history,
                         bool can_change) {
  http::Routes routes = asset_routes();
  const auto get = [&](const char* path, auto* handler) {
    routes.push_back({"GET", path, http::Access::viewer, [&analysis, handler](const http::Request& request) {
                        return handler(analysis, request);
                      }});
  };
  get("/counts", &counts);
  get("/clips/*", &clip);
  get("/page/picture", &picture);
  routes.push_back(
      {"GET", "/page/state", http::Access::viewer, [&analysis, &history, can_change](const http::Request&) {
         return state(analysis, history, can_change);
       }});
  routes.push_back(
      {"GET", "/page/admin", http::Access::admin, [](const http::Request&) { return http::Response{204}; }});
  for (http::Route& route : history_routes(history)) routes.push_back(std::move(route));
  return routes;
}

}  // namespace saccade::page
