// What an output is given: an event, or a frame's results.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "pipelines/core/result.h"
#include "pipelines/stages/rules/event.h"

namespace saccade::outputs {

struct NumberedEvent {
  std::string device;
  std::int64_t seq = 0;
  rules::Event event;
};

struct FrameReport {
  std::string device;
  std::int64_t seq = 0;  ///< 0 unless some output numbers frames.
  FrameResult result;    ///< Without its pixels.
  std::vector<std::int64_t> track_ids;
  std::vector<NumberedEvent> events;
};

using Message = std::variant<NumberedEvent, FrameReport>;
/// Outputs share their messages.
using Messages = std::deque<std::shared_ptr<const Message>>;

enum class MessageKind { event, frame };  ///< Outboxes store these as numbers.

MessageKind kind_of(const Message& message);
const std::string& camera_of(const Message& message);
/// About how much memory it takes.
std::size_t footprint_of(const Message& message);

/// An event always starts with its `device` and `seq`. A frame does when it is to leave the device.
enum class Frames { plain, numbered };

/// One object, on one line, as docs/outputs.md gives it.
std::string to_json_line(const Message& message, Frames frames);

/// The most that one queue holds in memory.
constexpr std::size_t kQueueBytes = 8 << 20;

}  // namespace saccade::outputs
