#include "pipelines/outputs/message.h"

#include <fmt/core.h>

#include <ctime>
#include <nlohmann/json.hpp>

namespace saccade::outputs {
namespace {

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

nlohmann::ordered_json json_of(const NumberedEvent& numbered) {
  nlohmann::ordered_json object;
  object["device"] = numbered.device;
  object["seq"] = numbered.seq;
  object["time"] = utc_text(numbered.event.time);
  rules::add_fields(numbered.event, object);
  return object;
}

}  // namespace

MessageKind kind_of(const Message& message) {
  return std::holds_alternative<FrameReport>(message) ? MessageKind::frame : MessageKind::event;
}

const std::string& camera_of(const Message& message) {
  const auto* frame = std::get_if<FrameReport>(&message);
  return frame != nullptr ? frame->result.camera : std::get<NumberedEvent>(message).event.source;
}

std::size_t footprint_of(const Message& message) {
  const std::size_t fixed = sizeof(Message) + camera_of(message).size();
  const auto* frame = std::get_if<FrameReport>(&message);
  if (frame == nullptr) return fixed;
  return fixed + frame->result.file.size() + engine::bytes_of(frame->result) +
         bytes_of(frame->result.details) + frame->track_ids.capacity() * sizeof(std::int64_t) +
         frame->events.capacity() * sizeof(NumberedEvent);
}

std::string to_json_line(const Message& message, Frames frames) {
  if (const auto* event = std::get_if<NumberedEvent>(&message)) return json_text(json_of(*event));
  const auto& frame = std::get<FrameReport>(message);
  const FrameResult& result = frame.result;
  nlohmann::ordered_json object = nlohmann::ordered_json::object();
  object.get_ref<nlohmann::ordered_json::object_t&>().reserve(12);  // or a growth copies every detection
  if (frames == Frames::numbered) {
    object["device"] = frame.device;
    object["seq"] = frame.seq;
  }
  saccade::add_fields(result.camera, result, frame.track_ids, object);
  if (!result.file.empty()) object["file"] = result.file;
  object["time"] = utc_text(result.time);
  nlohmann::ordered_json& events = object["events"] = nlohmann::ordered_json::array();
  for (const NumberedEvent& event : frame.events) events.push_back(json_of(event));
  return json_text(object);
}

}  // namespace saccade::outputs
