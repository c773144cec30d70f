// What an output carries.
#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <string>

namespace saccade::outputs {

struct Message {
  enum class Kind { event, frame };  ///< Outboxes store these as numbers.

  Kind kind = Kind::event;
  std::string camera;
  std::string json;  ///< One object, on one line.

  std::size_t footprint() const { return sizeof(Message) + camera.size() + json.size(); }
};

/// Outputs share their messages.
using Messages = std::deque<std::shared_ptr<const Message>>;

/// The most that one queue holds in memory.
constexpr std::size_t kQueueBytes = 8 << 20;

}  // namespace saccade::outputs
