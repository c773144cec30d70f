// The service's `Analysis`: a watcher for each camera, what they share, and the routes that show it.
#include "pipelines/analysis/analysis.h"

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <nlohmann/json.hpp>

#include "base/files.h"
#include "pipelines/analysis/watcher.h"
#include "pipelines/page/assets.h"
#include "pipelines/stages/rules/counts.h"

namespace saccade::analysis {
namespace {

using Json = nlohmann::ordered_json;
using Watchers = std::map<std::string, std::shared_ptr<Watcher>>;

constexpr std::size_t kRecentEvents = 100;
constexpr std::string_view kClipRoute = "/clips/";

http::Response respond(const Json& json) {
  return {200, "application/json", json.dump(-1, ' ', false, Json::error_handler_t::replace)};
}

std::string parameter(const http::Request& request, const char* name) {
  const auto found = request.query.find(name);
  return found == request.query.end() ? "" : found->second;
}

/// What a configuration calls for. A reload makes a new one, which shares whatever has not changed.
struct Setup {
  std::string device;
  Watchers watchers;
  std::shared_ptr<rules::Counts> counts;
  std::shared_ptr<clips::ClipStore> store;

  Watcher* find(const std::string& camera) const {
    const auto found = watchers.find(camera);
    return found == watchers.end() ? nullptr : found->second.get();
  }
};

std::shared_ptr<clips::ClipStore> store_for(const config::Config& config, const Setup& old) {
  if (!config.clips) return nullptr;
  if (!old.store || old.store->directory() != config.clips->directory || old.device != config.device)
    return std::make_shared<clips::ClipStore>(config.clips->directory, config.device, config.clips->quota);
  old.store->set_quota(config.clips->quota);
  return old.store;
}

class CameraAnalysis : public Analysis {
 public:
  void configure(const config::Config& config) override {
    const auto old = setup();
    Setup next{config.device, {}, old->counts, store_for(config, *old)};
    if (!next.counts) next.counts = std::make_shared<rules::Counts>(config.state_directory + "/counts.json");
    for (const config::CameraConfig& camera : config.cameras) {
      const std::string& name = camera.source.name;
      auto& watcher = next.watchers[name];
      watcher = old->find(name) != nullptr ? old->watchers.at(name) : std::make_shared<Watcher>(name);
      watcher->configure(camera, config.clips.value_or(clips::ClipSettings{}), next.store);
    }
    const std::lock_guard lock(mutex_);
    setup_ = std::make_shared<const Setup>(std::move(next));
  }

  Findings analyse(FrameResult& result, float score) override {
    const auto current = setup();
    Findings findings = current->watchers.at(result.camera)->analyse(result, score);
    findings.events = noted(std::move(findings.events));
    return findings;
  }

  void on_packet(const std::string& camera, const Packet& packet) override {
    const auto current = setup();
    if (Watcher* watcher = current->find(camera)) watcher->on_packet(packet);
  }

  std::vector<rules::Event> finish(const std::string& camera) override {
    const auto current = setup();
    Watcher* watcher = current->find(camera);
    return watcher != nullptr ? noted(watcher->finish()) : std::vector<rules::Event>();
  }

  std::vector<rules::Event> tick() override {
    std::vector<rules::Event> events;
    const auto current = setup();
    for (const auto& entry : current->watchers)
      for (rules::Event& event : entry.second->tick()) events.push_back(std::move(event));
    return noted(std::move(events));
  }

  http::Routes routes() override {
    http::Routes routes = page::asset_routes();
    const auto add = [&](const char* path, auto handler) {
      routes.push_back({"GET", path, http::Access::viewer, handler});
    };
    add("/counts", [this](const http::Request&) { return respond(setup()->counts->report()); });
    add("/page/state", [this](const http::Request&) { return respond(page_state(*setup())); });
    add("/page/picture", [this](const http::Request& request) {
      return picture(*setup(), request).value_or(http::not_found());
    });
    add("/clips/*", [this](const http::Request& request) {
      return clip(*setup(), request.path.substr(kClipRoute.size())).value_or(http::not_found());
    });
    return routes;
  }

 private:
  std::shared_ptr<const Setup> setup() const {
    const std::lock_guard lock(mutex_);
    return setup_;
  }

  /// Counts the events, and remembers them for the page.
  std::vector<rules::Event> noted(std::vector<rules::Event> events) {
    if (events.empty()) return events;
    const std::lock_guard lock(mutex_);
    for (rules::Event& event : events) {
      setup_->counts->add(event);
      if (event.type != rules::EventType::occupancy) remember(event);
    }
    return events;
  }

  /// Comings and goings may take only half the list, so that a busy street does not push a zone's events off
  /// it.
  void remember(const rules::Event& event) {
    const auto is_minor = [](const rules::Event& each) { return each.name.empty(); };
    recent_.push_back(event);
    if (recent_.size() <= kRecentEvents) return;
    const std::size_t minor = std::count_if(recent_.begin(), recent_.end(), is_minor);
    recent_.erase(minor > kRecentEvents / 2 ? std::find_if(recent_.begin(), recent_.end(), is_minor)
                                            : recent_.begin());
  }

  Json page_state(const Setup& current) const {
    std::unique_lock lock(mutex_);
    const std::deque<rules::Event> recent = recent_;
    lock.unlock();
    Json cameras = Json::array(), events = Json::array();
    for (const auto& entry : current.watchers) cameras.push_back(entry.second->describe());
    for (const rules::Event& event : recent) {
      Json& row = events.emplace_back();
      row["time_ms"] =
          std::chrono::duration_cast<std::chrono::milliseconds>(event.time.time_since_epoch()).count();
      rules::add_fields(event, row);
    }
    Json state;
    state["cameras"] = std::move(cameras);
    state["counts"] = current.counts->report();
    state["events"] = std::move(events);
    return state;
  }

  static std::optional<http::Response> picture(const Setup& current, const http::Request& request) {
    Watcher* watcher = current.find(parameter(request, "camera"));
    if (watcher == nullptr) return std::nullopt;
    const std::int64_t seen = std::strtoll(parameter(request, "seen").c_str(), nullptr, 10);
    return http::Response{200, "application/octet-stream", watcher->preview().next(seen)};
  }

  static std::optional<http::Response> clip(const Setup& current, const std::string& name) {
    const std::string path = current.store ? current.store->find(name) : "";
    if (path.empty()) return std::nullopt;
    return http::Response{200, extension_of(name) == ".mp4" ? "video/mp4" : "image/jpeg", "", path};
  }

  mutable std::mutex mutex_;
  std::shared_ptr<const Setup> setup_ = std::make_shared<const Setup>();
  std::deque<rules::Event> recent_;
};

}  // namespace

std::unique_ptr<Analysis> make_analysis() { return std::make_unique<CameraAnalysis>(); }

}  // namespace saccade::analysis
