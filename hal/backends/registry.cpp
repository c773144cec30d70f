#include "hal/device/backend.h"

#include <fmt/core.h>

#include "base/log.h"
#include "hal/backends/cpu/plan.h"
#include "hal/backends/cuda/entry.h"
#include "hal/backends/host/launch.h"
#include "hal/device/diagnosis.h"
#include "hal/frames/layout.h"
#include "saccade/error.h"

namespace saccade::hal {

GpuProbe probe_gpu(int index) { return diagnose(cuda::query_gpu(index), read_gpu_signs(""), index); }

std::unique_ptr<Backend> make_backend(const BackendChoice& choice) {
  if (choice.kind == BackendKind::reference)
    return host::make_host_backend(choice, host::one_by_one(host::plan_plain));
  if (choice.kind == BackendKind::cpu) return host::make_host_backend(choice, cpu::lower_program);
  return cuda::make_backend(choice);
}

std::unique_ptr<Backend> open_backend(const BackendRequest& request) {
  // Starting the CUDA driver costs time and memory that a host backend has no use for.
  const bool on_host = request.kind == BackendKind::cpu || request.kind == BackendKind::reference;
  const BackendChoice choice =
      choose_backend(request, on_host ? GpuProbe{} : probe_gpu(request.gpu), host::usable_cores());
  if (!choice.warning.empty()) log::warn("{}", choice.warning);
  log::info("backend {}: {}", to_string(choice.kind), choice.reason);
  return make_backend(choice);
}

Frame snapshot(const Slot& slot, int width, int height) {
  if (width < 1 || height < 1 || width > frames::kMaxFrameSide || height > frames::kMaxFrameSide)
    throw InputError(fmt::format("a snapshot cannot be {}x{}: each side must be from 1 to {}", width, height,
                                 frames::kMaxFrameSide));
  if (slot.frame.memory != Memory::host) return cuda::snapshot(slot, width, height);
  const Source source = frames::make_source(slot, {0, 0, width, height});
  const auto pixels = std::make_shared<std::vector<std::uint8_t>>(std::size_t{3} * width * height);
  cpu::sample_rgb(source, pixels->data());
  Frame copy;
  copy.width = width;
  copy.height = height;
  copy.planes[0] = {pixels->data(), 3 * width, 0};
  copy.owner = pixels;
  return copy;
}

}  // namespace saccade::hal
