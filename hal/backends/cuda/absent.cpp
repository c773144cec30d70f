#include "hal/backends/cuda/entry.h"
#include "saccade/error.h"

namespace saccade::hal::cuda {
namespace {

constexpr char kAbsent[] = "this saccade was built without CUDA";

}  // namespace

GpuProbe query_gpu(int /*index*/) { return {std::nullopt, GpuProblem::built_without_cuda, kAbsent}; }

std::unique_ptr<Backend> make_backend(const BackendChoice& /*choice*/) { throw Error(kAbsent); }

Frame snapshot(const Slot& /*slot*/, int /*width*/, int /*height*/) { throw Error(kAbsent); }

}  // namespace saccade::hal::cuda
