// A record of the calls now being made into cameras' drivers and decoders. Nothing interrupts such a call, so
// one that does not return is left where it is and reported, and only a new process mends it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "pipelines/sources/common/source.h"

namespace saccade::sources {

/// Marks such a call for as long as it lives. It may end on another thread than it began on.
class DriverCall {
 public:
  enum class Kind { open, read, stop };

  DriverCall(const std::string& camera, Kind kind);
  DriverCall(const DriverCall&) = delete;
  DriverCall& operator=(const DriverCall&) = delete;
  ~DriverCall();

 private:
  std::uint64_t id_;
};

struct StuckCall {
  std::string camera;
  std::string cause;  ///< In words.
  Milliseconds duration;
};

/// The calls that have taken longer than any driver needs, oldest first. It logs each one once.
std::vector<StuckCall> stuck_driver_calls();

/// Waits for the camera's calls that are now in progress, each until it is `patience` old. Returns whether
/// they have all ended.
bool await_driver_calls(const std::string& camera, Milliseconds patience);

}  // namespace saccade::sources
