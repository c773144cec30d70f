#include "pipelines/outputs/publisher.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "base/log.h"
#include "pipelines/core/stop.h"
#include "pipelines/outputs/only.h"
#include "pipelines/outputs/outbox.h"

namespace saccade::outputs {
namespace {

constexpr std::chrono::milliseconds kPatience{5000}, kPatienceWhenStopping{1000};

using OutputList = std::vector<std::shared_ptr<Output>>;

template <class Predicate>
std::shared_ptr<Output> find_output(const OutputList& outputs, Predicate suits) {
  const auto found = std::find_if(outputs.begin(), outputs.end(),
                                  [&](const auto& output) { return suits(output->settings()); });
  return found == outputs.end() ? nullptr : *found;
}

OutputList without(OutputList outputs, const OutputList& others) {
  for (const auto& other : others)
    outputs.erase(std::remove(outputs.begin(), outputs.end(), other), outputs.end());
  return outputs;
}

/// Of the `added` outputs, the one with its name; or else one of its type that continues no other.
std::shared_ptr<Output> successor_of(const OutputSettings& old, const OutputList& removed,
                                     const OutputList& added) {
  const auto named = [](const std::string& name) {
    return [&name](const OutputSettings& other) { return other.name == name; };
  };
  if (auto same = find_output(added, named(old.name)))
    return same->settings().frames == old.frames ? same : nullptr;
  return find_output(added, [&](const OutputSettings& other) {
    return other.type == old.type && !find_output(removed, named(other.name));
  });
}

}  // namespace

Publisher::Publisher(std::string state_directory, health::Ledger& ledger, Witness& witness)
    : state_directory_(std::move(state_directory)),
      ledger_(ledger),
      witness_(witness),
      sequence_(state_directory_ + "/sequence", ledger.alarms()) {}

Publisher::Outputs Publisher::outputs() const {
  const std::lock_guard lock(mutex_);
  return outputs_;
}

std::shared_ptr<Output> Publisher::make_output(const std::string& device, const OutputSettings& settings) {
  const std::string& name = settings.name;
  SinkContext context{
      name, device, state_directory_, ledger_.alarms(), witness_, ledger_.open("output " + name)};
  context.outbox = [&] {
    std::shared_ptr<Outbox> outbox = outboxes_[name].lock();
    if (!outbox)
      outboxes_[name] = outbox = std::make_shared<Outbox>(
          fmt::format("{}/outbox-{}.sqlite", state_directory_, name), context.alarms, context.account);
    return outbox;
  };
  return std::make_shared<Output>(settings, context);
}

/// Two writers would mix their lines when the disk came back.
void Publisher::check_file_is_free(const OutputSettings& settings) const {
  if (!settings.path) return;
  for (const Outputs& some : {outputs(), stuck_})
    for (const auto& output : some)
      if (output->settings().path == settings.path && output->is_stuck())
        throw Error(fmt::format(
            "output {}: its disk does not answer, so it can only be removed or given another path",
            settings.name));
}

void Publisher::stop(const std::shared_ptr<Output>& output, Output* successor) {
  output->stop(successor);
  if (!output->has_ended()) stuck_.push_back(output);
}

Publisher::Prepared Publisher::prepare(const std::string& device, const std::vector<OutputSettings>& wanted) {
  const Outputs present = device == device_ ? outputs() : Outputs();
  Prepared prepared{device, {}};
  for (const OutputSettings& settings : wanted) {
    const std::shared_ptr<Output> same = find_output(present, [&](const OutputSettings& other) {
      return other.name == settings.name && other.signature == settings.signature;
    });
    if (!same) check_file_is_free(settings);
    prepared.outputs.push_back(same ? same : make_output(device, settings));
  }
  return prepared;
}

void Publisher::adopt(const Prepared& next, bool only_files) {
  std::unique_lock lock(mutex_);
  const Outputs old = std::exchange(outputs_, next.outputs);
  device_ = next.device;
  only_files_ = only_files;
  lock.unlock();
  // The new ones only queue until the old ones have let go of their files and outboxes.
  const Outputs removed = without(old, next.outputs), added = without(next.outputs, old);
  for (const auto& output : removed) stop(output, successor_of(output->settings(), removed, added).get());
  for (const auto& output : next.outputs) {
    output->sink().set_patient(only_files);
    output->start();
  }
}

void Publisher::publish(FrameResult result, std::vector<std::int64_t> track_ids,
                        const std::vector<rules::Event>& events) {
  result.frame = {};
  std::unique_lock lock(mutex_);
  Camera& camera = cameras_[result.camera];
  if (camera.held) send_line(camera);
  camera.held = camera.ending || !result.live;
  camera.last = std::move(result);
  camera.track_ids = std::move(track_ids);
  send_events(events);
  if (!camera.held) send_line(camera);

  const Outputs awaited = only_files_ ? outputs_ : Outputs();
  lock.unlock();
  for (const auto& output : awaited) output->wait_for_room();
}

void Publisher::publish(const std::vector<rules::Event>& events) {
  const std::lock_guard lock(mutex_);
  send_events(events);
}

void Publisher::expect_end(const std::string& camera) {
  const std::lock_guard lock(mutex_);
  cameras_[camera].ending = true;
}

bool Publisher::holds_last_line(const std::string& camera) const {
  const std::lock_guard lock(mutex_);
  const auto found = cameras_.find(camera);
  return found != cameras_.end() && found->second.held;
}

void Publisher::finish(const std::string& name, const std::vector<rules::Event>& events) {
  const std::lock_guard lock(mutex_);
  send_events(events);
  Camera& camera = cameras_[name];
  if (!camera.held) {
    camera.last.keep({});
    camera.track_ids.clear();
  }
  if (camera.held || (!camera.events.empty() && camera.last.camera == name)) send_line(camera);
  cameras_.erase(name);
}

void Publisher::send(Message message) {
  const auto shared = std::make_shared<const Message>(std::move(message));
  for (const auto& output : outputs_) {
    if (!output->wants(kind_of(*shared))) continue;
    if (auto part = selected(output->settings().only, shared)) output->push(std::move(part));
  }
}

void Publisher::send_events(const std::vector<rules::Event>& events) {
  for (const rules::Event& event : events) {
    std::vector<NumberedEvent>& due = cameras_[event.source].events;
    due.push_back({device_, sequence_.take(), event});
    witness_.add(due.back());
    send(due.back());
  }
}

void Publisher::send_line(Camera& camera) {
  const bool numbered = std::any_of(outputs_.begin(), outputs_.end(), [](const auto& output) {
    return output->wants(MessageKind::frame) && output->settings().frames == Frames::numbered;
  });
  send(FrameReport{device_, numbered ? sequence_.take() : 0, camera.last, camera.track_ids,
                   std::exchange(camera.events, {})});
}

void Publisher::tick(const std::vector<stages::CameraView>& cameras) {
  stuck_.erase(
      std::remove_if(stuck_.begin(), stuck_.end(), [](const auto& output) { return output->has_ended(); }),
      stuck_.end());
  for (const auto& output : outputs()) output->sink().observe(selected(output->settings().only, cameras));
}

std::vector<OutputStatus> Publisher::status() const {
  std::vector<OutputStatus> statuses;
  for (const auto& output : outputs()) statuses.push_back(output->status());
  return statuses;
}

void Publisher::await_delivery() const {
  using Clock = std::chrono::steady_clock;
  std::int64_t fewest = std::numeric_limits<std::int64_t>::max();
  for (Clock::time_point progress = Clock::now();;
       std::this_thread::sleep_for(std::chrono::milliseconds(10))) {
    std::int64_t waiting = 0;
    bool reader_is_slow = false;  // a pager, say: it may take as long as it likes
    for (const auto& output : outputs()) {
      const OutputStatus status = output->status();
      waiting += status.queued + status.outbox;
      reader_is_slow |= output->settings().path && status.up && status.queued > 0;
    }
    if (!stop_requested() && (waiting < fewest || reader_is_slow)) {
      progress = Clock::now();
      fewest = waiting;
    }
    if (waiting == 0 || Clock::now() - progress > (stop_requested() ? kPatienceWhenStopping : kPatience))
      return;
  }
}

bool Publisher::close() {
  for (const auto& output : outputs()) stop(output, nullptr);
  for (const auto& output : stuck_) output->give_up();
  return std::all_of(stuck_.begin(), stuck_.end(), [](const auto& output) { return output->has_ended(); });
}

}  // namespace saccade::outputs
