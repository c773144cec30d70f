// The one list of devices, and the functions of hal/device/ that consult it.
#include "hal/device/registry.h"

#include <fmt/core.h>

#include "base/log.h"
#include "hal/backends/cpu/device.h"
#include "hal/backends/cuda/device.h"
#include "hal/backends/host/thread_pool.h"
#include "hal/backends/opencl/device.h"
#include "hal/frames/layout.h"
#include "saccade/error.h"

namespace saccade::hal {
namespace {

/// The CPU always makes an offer, so `auto` never comes to the devices after it.
const Registry& registry() {
  static const Registry devices({
      &cuda::device(),
      &cpu::device(),
      &opencl::device(),
  });
  return devices;
}

}  // namespace

std::vector<std::string> backend_names() { return registry().backend_names(); }

std::vector<Alternative> list_alternatives() { return registry().alternatives(); }

BackendChoice choose_backend(const BackendRequest& request) {
  return registry().choose(request, {host::usable_cores(), std::nullopt});
}

BackendChoice choose_backend(const BackendRequest& request, const GpuProbe& probe, int cores) {
  return registry().choose(request, {cores, probe});
}

BackendChoice in_fp32(const BackendChoice& choice) {
  return registry().device_of(choice.kind).in_fp32(choice);
}

std::unique_ptr<Backend> make_backend(const BackendChoice& choice) {
  return registry().device_of(choice.kind).open(choice);
}

std::unique_ptr<Backend> open_backend(const BackendRequest& request) {
  const BackendChoice choice = choose_backend(request);
  if (!choice.warning.empty()) log::warn("{}", choice.warning);
  log::info("backend {}: {}", choice.kind, choice.reason);
  return make_backend(choice);
}

Frame snapshot(const Slot& slot, int width, int height) {
  if (width < 1 || height < 1 || width > frames::kMaxFrameSide || height > frames::kMaxFrameSide)
    throw InputError(fmt::format("a snapshot cannot be {}x{}: each side must be from 1 to {}", width, height,
                                 frames::kMaxFrameSide));
  return registry().reader_of(slot.frame.memory).snapshot(slot, width, height);
}

}  // namespace saccade::hal
