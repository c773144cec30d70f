#include "hal/backends/cuda/cudnn.h"
#include "saccade/error.h"

namespace saccade::hal::cuda {

void require_cudnn() { throw Error("the cudnn backend cannot run: this saccade was built without cuDNN"); }

std::optional<Task> cudnn_task(const Conv& /*conv*/, Planning& /*planning*/) { return std::nullopt; }

}  // namespace saccade::hal::cuda
