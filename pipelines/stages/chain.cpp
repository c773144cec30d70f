#include "pipelines/stages/chain.h"

#include <algorithm>
#include <utility>

namespace saccade::stages {

/// After this long with no frame, nobody can say where anything is that was moving.
constexpr double kSilenceSeconds = 30;

void Chain::configure(const std::vector<StageSettings>& settings, double fps) {
  const std::lock_guard lock(mutex_);
  std::vector<Link> links;
  for (const StageSettings& wanted : settings) {
    const auto running = std::find_if(links_.begin(), links_.end(),
                                      [&](const Link& link) { return link.name == wanted.name; });
    links.push_back({wanted.name,
                     wanted.recipe(running != links_.end() ? running->stage : nullptr, camera_, resources_)});
  }
  longest_silence_ = std::chrono::duration<double>(kSilenceSeconds + (fps > 0 ? 1 / fps : 0));
  const std::lock_guard packet_lock(packet_mutex_);
  links_.swap(links);
}

batching::Sequel Chain::process(FrameResult frame, float score, const Done& done) {
  std::unique_lock lock(mutex_);
  live_ = frame.live;
  paused_ = false;
  from_file_ = !frame.file.empty();
  heard_ = Clock::now();
  const auto earlier = std::exchange(labels_, frame.labels);
  Observation observation{std::move(frame), score, earlier && earlier != labels_ && *earlier != *labels_};
  observation.unfiltered = observation.frame.detections;
  for (auto link = links_.begin(); link != links_.end(); ++link) {
    link->stage->process(observation);
    if (!observation.awaited.empty())
      return {std::exchange(observation.awaited, {}),
              [self = shared_from_this(), rest = std::vector<Link>(link, links_.end()),
               paused = std::move(observation), done]() mutable {
                self->resume(paused, rest);
                done(std::move(paused));
              }};
    link->stage->join(observation);
  }
  lock.unlock();
  done(std::move(observation));
  return {};
}

void Chain::resume(Observation& observation, const std::vector<Link>& rest) {
  const std::lock_guard lock(mutex_);
  for (const Link& link : rest) {
    if (&link != &rest.front()) link.stage->process(observation);
    link.stage->join(observation);
  }
}

void Chain::on_packet(const Packet& packet) {
  const std::lock_guard lock(packet_mutex_);
  for (const Link& link : links_) link.stage->on_packet(packet);
}

std::vector<rules::Event> Chain::finish() {
  const std::lock_guard lock(mutex_);
  return end_stream();
}

std::vector<rules::Event> Chain::pause() {
  const std::lock_guard lock(mutex_);
  return from_file_ ? end_stream() : pause_stream();
}

std::vector<rules::Event> Chain::tick() {
  const std::lock_guard lock(mutex_);
  for (const Link& link : links_) link.stage->tick();
  const Clock::duration silence = Clock::now() - heard_;
  if ((!live_ && !paused_) || silence <= longest_silence_) return {};
  const auto keeps = [&](const Link& link) { return silence < link.stage->longest_pause(); };
  if (std::none_of(links_.begin(), links_.end(), keeps)) return end_stream();
  return live_ ? pause_stream() : std::vector<rules::Event>();
}

std::vector<rules::Event> Chain::pause_stream() {
  live_ = false;
  paused_ = true;
  std::vector<rules::Event> events;
  for (const Link& link : links_) link.stage->pause(events);
  return events;
}

std::vector<rules::Event> Chain::end_stream() {
  live_ = paused_ = false;
  std::vector<rules::Event> events;
  for (const Link& link : links_) link.stage->finish(events);
  return events;
}

CameraView Chain::view() const {
  const std::lock_guard lock(mutex_);
  CameraView view{camera_};
  for (const Link& link : links_) {
    view.stages.push_back(link.name);
    link.stage->describe(view);
  }
  return view;
}

}  // namespace saccade::stages
