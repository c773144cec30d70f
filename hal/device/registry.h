// What a kind of device gives the registry. Each is a folder of hal/backends/, and a line in registry.cpp
// there.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "hal/device/backend.h"

namespace saccade::hal {

/// What is already known of the machine. A device probes for whatever else it needs.
struct Hardware {
  int cores = 1;
  std::optional<GpuProbe> nvidia;
};

/// A device's answer to a request.
struct Offer {
  std::optional<BackendChoice> choice;
  std::string obstacle;  ///< Without a choice: why not, and the cure.
  bool present = false;  ///< Without a choice: the hardware is there, so passing over it deserves a warning.
};

class Device {
 public:
  virtual ~Device() = default;

  /// The names of its backends.
  virtual std::vector<std::string> backends() const = 0;

  /// Probes, and chooses a backend and its precisions. The request names one of `backends()`, or none, and
  /// its `threads` is not 0. It throws where the request must not go on to another device.
  virtual Offer offer(const BackendRequest& request, const Hardware& hardware) const = 0;

  /// For a device that must be asked for by name. The doctor lists, tests and suggests it from this.
  virtual std::optional<Alternative> alternative() const { return std::nullopt; }

  /// Of one of its own choices.
  virtual BackendChoice in_fp32(BackendChoice choice) const = 0;
  virtual std::unique_ptr<Backend> open(const BackendChoice& choice) const = 0;

  /// Whether it can read frames that lie in such memory, and `hal::snapshot` for one that does.
  virtual bool reads(Memory memory) const = 0;
  virtual Frame snapshot(const Slot& slot, int width, int height) const = 0;
};

/// Devices in order of preference. One must always make an offer.
class Registry {
 public:
  explicit Registry(std::vector<const Device*> devices) : devices_(std::move(devices)) {}

  std::vector<std::string> backend_names() const;
  std::vector<Alternative> alternatives() const;

  /// Throws InputError, with the names that there are, where none has it.
  const Device& device_of(const std::string& backend) const;
  /// The first that reads such memory.
  const Device& reader_of(Memory memory) const;

  /// The offer of the named backend's device, or else the first offer.
  BackendChoice choose(BackendRequest request, const Hardware& hardware) const;

 private:
  BackendChoice first_offer(const BackendRequest& request, const Hardware& hardware) const;

  std::vector<const Device*> devices_;
};

}  // namespace saccade::hal
