#include "pipelines/outputs/publisher.h"

#include <algorithm>
#include <ctime>
#include <fstream>
#include <nlohmann/json.hpp>

#include "base/log.h"
#include "pipelines/core/stop.h"
#include "pipelines/outputs/forwarder.h"
#include "pipelines/outputs/jsonl.h"

namespace saccade::outputs {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::seconds kPatience{5};
constexpr std::chrono::milliseconds kPatienceWhenStopping{1000};

/// As 2027-01-02T03:04:05.678Z.
std::string utc_text(std::chrono::system_clock::time_point time) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(time);
  const std::time_t count = std::chrono::system_clock::to_time_t(seconds);
  std::tm parts{};
  char text[32] = {};
  std::strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", gmtime_r(&count, &parts));
  return fmt::format("{}.{:03}Z", text,
                     std::chrono::floor<std::chrono::milliseconds>(time - seconds).count());
}

std::string identity_of(const config::Config& config) {
  std::string machine;
  std::ifstream("/etc/machine-id") >> machine;
  return machine + '\0' + config.device + '\0' + config.state_directory;
}

bool is_file(const config::CameraConfig& camera) {
  return sources::kind_of(camera.source) == sources::SourceKind::files;
}

}  // namespace

Publisher::Publisher(const std::string& state_directory, Alarms& alarms)
    : alarms_(alarms), sequence_(state_directory + "/sequence", alarms) {}

Publisher::Outputs Publisher::outputs() const {
  const std::lock_guard<std::mutex> lock(mutex_);
  return outputs_;
}

std::shared_ptr<Output> Publisher::make_output(const OutputSettings& settings, const config::Config& config) {
  if (settings.type == OutputType::jsonl)
    return std::make_shared<Output>(settings, make_jsonl_sink(settings, alarms_));
  std::shared_ptr<Outbox> outbox = outboxes_[settings.name].lock();
  if (!outbox)
    outboxes_[settings.name] = outbox = std::make_shared<Outbox>(
        fmt::format("{}/outbox-{}.sqlite", config.state_directory, settings.name), alarms_);
  auto courier = settings.type == OutputType::mqtt ? make_mqtt_courier(settings, identity_of(config))
                                                   : make_webhook_courier(settings);
  return std::make_shared<Output>(settings, make_forwarder(settings, outbox, std::move(courier)));
}

Publisher::Outputs Publisher::prepare(const config::Config& config) {
  const Outputs present = outputs();
  Outputs prepared;
  for (const OutputSettings& settings : config.outputs) {
    const auto same = std::find_if(present.begin(), present.end(),
                                   [&](const auto& output) { return output->settings() == settings; });
    prepared.push_back(same != present.end() ? *same : make_output(settings, config));
  }
  return prepared;
}

void Publisher::adopt(const config::Config& config, Outputs outputs) {
  const bool only_files = std::all_of(config.cameras.begin(), config.cameras.end(), is_file);
  Outputs old;
  {
    const std::lock_guard<std::mutex> lock(mutex_);
    old = std::exchange(outputs_, outputs);
    device_ = config.device;
    only_files_ = only_files;
  }
  // The new ones only queue until the old ones have let go of their files and outboxes.
  for (const auto& output : old)
    if (std::find(outputs.begin(), outputs.end(), output) == outputs.end()) output->stop();
  for (const auto& output : outputs) {
    output->describe(config);
    output->start();
  }
}

void Publisher::publish(FrameResult result, std::vector<std::int64_t> track_ids,
                        const std::vector<rules::Event>& events) {
  result.frame = {};
  std::unique_lock<std::mutex> lock(mutex_);
  Camera& camera = cameras_[result.camera];
  if (camera.held) send_line(camera);
  camera.held = camera.ending || !result.live;
  camera.last = std::move(result);
  camera.track_ids = std::move(track_ids);
  send_events(events);
  if (!camera.held) send_line(camera);

  const Outputs patient = only_files_ ? outputs_ : Outputs();
  lock.unlock();
  for (const auto& output : patient) output->wait_for_room();
}

void Publisher::publish(const std::vector<rules::Event>& events) {
  const std::lock_guard<std::mutex> lock(mutex_);
  send_events(events);
}

void Publisher::expect_end(const std::string& camera) {
  const std::lock_guard<std::mutex> lock(mutex_);
  cameras_[camera].ending = true;
}

bool Publisher::holds_last_line(const std::string& camera) const {
  const std::lock_guard<std::mutex> lock(mutex_);
  const auto found = cameras_.find(camera);
  return found != cameras_.end() && found->second.held;
}

void Publisher::finish(const std::string& name, const std::vector<rules::Event>& events) {
  const std::lock_guard<std::mutex> lock(mutex_);
  send_events(events);
  Camera& camera = cameras_[name];
  if (!camera.held) camera.last.detections.clear(), camera.track_ids.clear();
  if (camera.held || (!camera.events.empty() && camera.last.camera == name)) send_line(camera);
  cameras_.erase(name);
}

void Publisher::send_events(const std::vector<rules::Event>& events) {
  for (const rules::Event& event : events) {
    nlohmann::ordered_json object{
        {"device", device_}, {"seq", sequence_.take()}, {"time", utc_text(event.time)}};
    rules::add_fields(event, object);
    const auto message = std::make_shared<const Message>(
        Message{Message::Kind::event, event.source,
                object.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace)});
    for (const auto& output : outputs_)
      if (output->wants(Message::Kind::event)) output->push(message);
    std::string& due = cameras_[event.source].events;
    due.append(due.empty() ? "" : ",").append(message->json);
  }
}

void Publisher::send_line(Camera& camera) {
  const FrameResult& result = camera.last;
  const std::string events = std::exchange(camera.events, {});
  std::shared_ptr<const Message> plain, numbered;
  for (const auto& output : outputs_) {
    if (!output->wants(Message::Kind::frame)) continue;
    if (!plain) {
      const std::string file = result.file.empty() ? "" : "\"file\":" + json_string(result.file) + ",";
      const std::string more =
          fmt::format(R"({}"time":"{}","events":[{}])", file, utc_text(result.time), events);
      plain = std::make_shared<const Message>(Message{
          Message::Kind::frame, result.camera, json_line(result.camera, result, camera.track_ids, more)});
    }
    const bool leaves_the_device = output->settings().type != OutputType::jsonl;
    if (leaves_the_device && !numbered) {
      const std::string json = fmt::format(R"({{"device":{},"seq":{},{})", json_string(device_),
                                           sequence_.take(), std::string_view(plain->json).substr(1));
      numbered = std::make_shared<const Message>(Message{Message::Kind::frame, result.camera, json});
    }
    output->push(leaves_the_device ? numbered : plain);
  }
}

std::vector<OutputStatus> Publisher::status() const {
  std::vector<OutputStatus> statuses;
  for (const auto& output : outputs()) statuses.push_back(output->status());
  return statuses;
}

bool Publisher::close() {
  std::int64_t fewest = std::numeric_limits<std::int64_t>::max();
  for (Clock::time_point progress = Clock::now();;
       std::this_thread::sleep_for(std::chrono::milliseconds(10))) {
    std::int64_t waiting = 0;
    bool reader_is_slow = false;  // a pager, say: it may take as long as it likes
    for (const OutputStatus& output : status()) {
      waiting += output.queued + output.outbox;
      reader_is_slow |= output.type == OutputType::jsonl && output.up && output.queued > 0;
    }
    if (!stop_requested() && (waiting < fewest || reader_is_slow)) progress = Clock::now(), fewest = waiting;
    if (waiting == 0 || Clock::now() - progress > (stop_requested() ? kPatienceWhenStopping : kPatience))
      break;
  }

  bool whole = true;
  for (const auto& output : outputs()) {
    const OutputStatus last = output->status();
    const std::int64_t left = output->stop();
    if (last.outbox > 0)
      log::warn("output {}: {} messages stay in the outbox for the next run", last.name, last.outbox);
    whole = whole && left == 0 && (last.type != OutputType::jsonl || last.dropped == 0);
  }
  return whole;
}

}  // namespace saccade::outputs
