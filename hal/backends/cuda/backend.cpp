// The GPU backends. They differ only in the instructions that conv_task.cpp chooses for them.
#include <algorithm>

#include "hal/backends/cuda/cudnn.h"
#include "hal/backends/cuda/device.h"
#include "hal/backends/cuda/entry.h"
#include "hal/backends/cuda/executable.h"
#include "hal/backends/cuda/frame_memory.h"
#include "hal/backends/cuda/kernels/ceilings.h"
#include "hal/backends/cuda/launch.h"
#include "saccade/error.h"

namespace saccade::hal::cuda {
namespace {

void check_wmma_layout() {
  const PinnedBytes flag = allocate_pinned(sizeof(int));
  int* wrong = reinterpret_cast<int*>(flag.get());
  *wrong = 0;
  enqueue(make_launch(wmma_layout_kernel(), dim3(1), 32, wrong), cudaStreamPerThread);
  check(cudaStreamSynchronize(cudaStreamPerThread), "checking the tensor cores");
  if (*wrong != 0)
    throw Error(
        "this GPU and driver lay wmma fragments out in a way that saccade does not know: use the dp4a "
        "backend");
}

class GpuBackend final : public Backend {
 public:
  explicit GpuBackend(BackendChoice choice) : choice_(std::move(choice)) {
    use_gpu(choice_.gpu->index);
    if (choice_.kind == kCudnnBackend) require_cudnn();
    if (choice_.kind == kTensorCoreBackend && choice_.gpu->sm == 72) check_wmma_layout();
  }

  const BackendChoice& choice() const override { return choice_; }

  /// Where there is no faster kernel, there is the portable one.
  bool supports(const Operation& /*operation*/) const override { return true; }

  std::unique_ptr<Executable> build(const Program& program, const CompileOptions& options) override {
    return make_executable(program, choice_, options);
  }

  Frame upload(const Frame& frame) override {
    use_gpu(choice_.gpu->index);
    return upload_frame(frame);
  }

 private:
  BackendChoice choice_;
};

GpuProbe failure(GpuProblem problem, cudaError_t status) {
  cudaGetLastError();
  return {std::nullopt, problem, cudaGetErrorString(status)};
}

}  // namespace

GpuProbe query_gpu(int index) {
  int driver = 0;
  cudaDriverGetVersion(&driver);
  cudaDeviceProp properties{};
  cudaError_t status = cudaGetDeviceProperties(&properties, index);
  if (status == cudaSuccess) status = cudaSetDevice(index);
  if (driver == 0) return failure(GpuProblem::no_driver, status);
  if (status == cudaErrorInsufficientDriver) return failure(GpuProblem::old_driver, status);
  if (status != cudaSuccess) return failure(GpuProblem::no_device, status);

  Gpu gpu;
  gpu.index = index;
  gpu.name = properties.name;
  gpu.sm = 10 * properties.major + properties.minor;
  gpu.multiprocessors = properties.multiProcessorCount;
  gpu.shared_per_block =
      static_cast<int>(std::max(properties.sharedMemPerBlockOptin, properties.sharedMemPerBlock));
  gpu.shared_per_multiprocessor = static_cast<int>(properties.sharedMemPerMultiprocessor);
  gpu.registers_per_block = properties.regsPerBlock;
  gpu.threads_per_multiprocessor = properties.maxThreadsPerMultiProcessor;
  gpu.l2_bytes = properties.l2CacheSize;
  gpu.memory_bytes = static_cast<std::int64_t>(properties.totalGlobalMem);
  gpu.integrated = properties.integrated != 0;

  cudaFuncAttributes code{};
  status = cudaFuncGetAttributes(&code, empty_kernel());
  if (status == cudaErrorMemoryAllocation) return failure(GpuProblem::no_device, status);
  GpuProbe probe = status == cudaSuccess ? GpuProbe{} : failure(GpuProblem::no_code, status);
  gpu.code_sm = code.ptxVersion;
  probe.gpu = gpu;
  return probe;
}

std::unique_ptr<Backend> make_backend(const BackendChoice& choice) {
  return std::make_unique<GpuBackend>(choice);
}

}  // namespace saccade::hal::cuda
