#include "pipelines/analysis/analysis.h"

#include <algorithm>
#include <utility>

namespace saccade::analysis {

constexpr std::size_t kRecentEvents = 100;

Analysis::Analysis(const std::string& state_directory, health::Ledger& ledger, second::Ask ask)
    : ledger_(ledger),
      ask_(std::move(ask)),
      counts_(state_directory + "/counts.json", ledger.alarms()),
      parked_(state_directory + "/parked.json", ledger.alarms()),
      clips_(ledger) {}

std::shared_ptr<clips::ClipStore> Analysis::store_for(const config::Config& config) const {
  if (!config.clips) return nullptr;
  std::shared_ptr<clips::ClipStore> store = clips_.store();
  if (!store || store->directory() != config.clips->directory || store->device() != config.device)
    store = std::make_shared<clips::ClipStore>(config.clips->directory, config.device, config.clips->quota);
  store->set_limits(config.clips->quota, config.clips->max_age);
  return store;
}

void Analysis::configure(const config::Config& config) {
  clips_.set_store(store_for(config));
  Chains next;
  for (const config::CameraConfig& camera : config.cameras) {
    const std::string& name = camera.source.name;
    std::shared_ptr<stages::Chain>& chain = next[name] = chain_of(name);
    if (!chain)
      chain =
          std::make_shared<stages::Chain>(name, stages::Resources{ledger_, counts_, parked_, clips_, ask_});
    chain->configure(camera.stages, camera.source.fps);
  }
  std::set<std::string> names;
  for (const auto& entry : next) names.insert(entry.first);
  parked_.keep_only(names);
  const std::lock_guard lock(mutex_);
  chains_.swap(next);
}

Analysis::Chains Analysis::chains() const {
  const std::lock_guard lock(mutex_);
  return chains_;
}

std::shared_ptr<stages::Chain> Analysis::chain_of(const std::string& camera) const {
  const std::lock_guard lock(mutex_);
  const auto found = chains_.find(camera);
  return found == chains_.end() ? nullptr : found->second;
}

batching::Sequel Analysis::analyse(FrameResult result, float score, const stages::Chain::Done& done) {
  const std::shared_ptr<stages::Chain> chain = chain_of(result.camera);
  return chain->process(std::move(result), score, [this, done](stages::Observation&& observation) {
    remember(observation.events);
    done(std::move(observation));
  });
}

void Analysis::on_packet(const std::string& camera, const Packet& packet) {
  if (const auto chain = chain_of(camera)) chain->on_packet(packet);
}

std::vector<rules::Event> Analysis::finish(const std::string& camera) {
  const auto chain = chain_of(camera);
  std::vector<rules::Event> events = chain ? chain->finish() : std::vector<rules::Event>();
  remember(events);
  return events;
}

std::vector<rules::Event> Analysis::pause(const std::string& camera) {
  const auto chain = chain_of(camera);
  std::vector<rules::Event> events = chain ? chain->pause() : std::vector<rules::Event>();
  remember(events);
  return events;
}

std::vector<rules::Event> Analysis::tick() {
  counts_.tick();
  clips_.tick();
  std::vector<rules::Event> events;
  for (const auto& entry : chains())
    for (rules::Event& event : entry.second->tick()) events.push_back(std::move(event));
  remember(events);
  return events;
}

std::vector<stages::CameraView> Analysis::views() const {
  std::vector<stages::CameraView> views;
  for (const auto& entry : chains()) views.push_back(entry.second->view());
  return views;
}

std::optional<stages::CameraView> Analysis::view(const std::string& camera) const {
  const auto chain = chain_of(camera);
  return chain ? std::optional(chain->view()) : std::nullopt;
}

std::deque<rules::Event> Analysis::recent_events() const {
  const std::lock_guard lock(mutex_);
  return recent_;
}

/// Comings and goings may take only half the list, so that a busy street does not push a zone's events off
/// it.
void Analysis::remember(const std::vector<rules::Event>& events) {
  const auto is_minor = [](const rules::Event& each) { return each.name.empty(); };
  for (const rules::Event& event : events) {
    if (event.type == rules::EventType::occupancy) continue;
    const std::lock_guard lock(mutex_);
    recent_.push_back(event);
    if (recent_.size() <= kRecentEvents) continue;
    const std::size_t minor = std::count_if(recent_.begin(), recent_.end(), is_minor);
    recent_.erase(minor > kRecentEvents / 2 ? std::find_if(recent_.begin(), recent_.end(), is_minor)
                                            : recent_.begin());
  }
}

}  // namespace saccade::analysis
