#include "hal/backends/cuda/device.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "base/join.h"
#include "hal/backends/cuda/entry.h"
#include "hal/device/diagnosis.h"
#include "saccade/error.h"

namespace saccade::hal::cuda {
namespace {

struct Limits {
  int sm;
  int shared_per_block, shared_per_multiprocessor, registers_per_block;  ///< In units of 1024.
  int threads_per_multiprocessor;
};

constexpr Limits kLimits[] = {
    {53, 48, 64, 32, 2048},     // Nano
    {60, 48, 64, 64, 2048},     // P100
    {61, 48, 96, 64, 2048},     // GTX 10
    {62, 48, 64, 32, 2048},     // TX2
    {70, 96, 96, 64, 2048},     // V100
    {72, 96, 96, 64, 2048},     // Xavier
    {75, 64, 64, 64, 1024},     // T4, RTX 20
    {80, 163, 164, 64, 2048},   // A100
    {86, 99, 100, 64, 1536},    // RTX 30
    {87, 163, 164, 64, 1536},   // Orin
    {89, 99, 100, 64, 1536},    // RTX 40
    {90, 227, 228, 64, 2048},   // H100
    {110, 227, 228, 64, 1536},  // Thor
};

const Limits* find_limits(int sm) {
  const Limits* found =
      std::find_if(std::begin(kLimits), std::end(kLimits), [&](const Limits& row) { return row.sm == sm; });
  return found == std::end(kLimits) ? nullptr : found;
}

bool has_fp16(int sm) { return sm >= 53; }
bool has_fast_fp16(int sm) { return sm == 53 || sm == 62 || sm >= 70; }
bool has_dp4a(int sm) { return sm == 61 || sm >= 70; }
bool has_tensor_cores(int sm) { return sm >= 70; }
bool has_int8_tensor_cores(int sm) { return sm >= 72; }

void check_as_sm(int as_sm) {
  if (as_sm == 0 || find_limits(as_sm) != nullptr) return;
  std::vector<std::string> known;
  for (const Limits& row : kLimits) known.push_back(std::to_string(row.sm));
  throw InputError(fmt::format("as-sm {} is not one of {}", as_sm, join(known)));
}

void lower_to(int sm, Gpu& gpu) {
  gpu.sm = std::min(gpu.sm, sm);
  const Limits* limits = find_limits(sm);
  if (limits == nullptr) return;
  gpu.shared_per_block = std::min(gpu.shared_per_block, limits->shared_per_block * 1024);
  gpu.shared_per_multiprocessor =
      std::min(gpu.shared_per_multiprocessor, limits->shared_per_multiprocessor * 1024);
  gpu.registers_per_block = std::min(gpu.registers_per_block, limits->registers_per_block * 1024);
  gpu.threads_per_multiprocessor =
      std::min(gpu.threads_per_multiprocessor, limits->threads_per_multiprocessor);
}

/// Lowers `gpu` to what the request and the binary allow, and returns what to call it.
std::string restrict_gpu(int as_sm, Gpu& gpu) {
  const int real = gpu.sm;
  if (as_sm > real)
    throw Error(fmt::format("{} (sm_{}) cannot act as the newer sm_{}", gpu.name, real, as_sm));
  if (as_sm != 0) lower_to(as_sm, gpu);
  if (gpu.code_sm > 0 && gpu.code_sm < gpu.sm) {
    lower_to(gpu.code_sm, gpu);
    return fmt::format("{} (sm_{}, running this build's sm_{} code)", gpu.name, real, gpu.sm);
  }
  if (gpu.sm < real) return fmt::format("{} (sm_{}, acting as sm_{})", gpu.name, real, gpu.sm);
  return fmt::format("{} (sm_{})", gpu.name, real);
}

const char* best_backend(int sm, std::optional<Precision> precision) {
  if (precision == Precision::fp32) return kCudaBackend;
  if (precision == Precision::int8 && has_dp4a(sm) && !has_int8_tensor_cores(sm)) return kDp4aBackend;
  return has_tensor_cores(sm) ? kTensorCoreBackend : kCudaBackend;
}

void check_backend(const std::string& backend, int sm, std::optional<Precision> precision,
                   const std::string& gpu) {
  if (backend == kTensorCoreBackend && precision == Precision::fp32)
    throw InputError("the tensor-core backend has no FP32: use the cuda backend, or another precision");
  if (backend == kTensorCoreBackend && !has_tensor_cores(sm))
    throw Error("the tensor-core backend cannot run: " + gpu + " has no tensor cores, which start at sm_70");
  if (backend == kDp4aBackend && !has_dp4a(sm))
    throw Error("the dp4a backend cannot run: " + gpu + " has no dp4a instruction");
}

/// Why `auto` came to this choice, as what the GPU has or does.
std::string gpu_merit(const BackendChoice& choice, bool wants_int8) {
  const int sm = choice.gpu->sm;
  if (choice.kind == kTensorCoreBackend)
    return wants_int8 ? "has INT8 tensor cores" : "has FP16 tensor cores";
  if (choice.kind == kDp4aBackend) return "has dp4a but no INT8 tensor cores";
  if (wants_int8) return "has no INT8 instructions";
  if (has_tensor_cores(sm)) return "runs FP32 on its CUDA cores";
  return has_fast_fp16(sm) ? "has fast FP16 but no tensor cores" : "has neither tensor cores nor fast FP16";
}

BackendChoice choose_on_gpu(const BackendRequest& request, Gpu gpu) {
  const std::string name = restrict_gpu(request.as_sm, gpu);
  const bool wants_int8 = request.precision == Precision::int8;
  BackendChoice choice;
  choice.threads = request.threads;
  choice.gpu = gpu;
  choice.kind = request.kind.value_or(best_backend(gpu.sm, request.precision));
  check_backend(choice.kind, gpu.sm, request.precision, name);
  choice.int8 =
      choice.kind == kDp4aBackend || (choice.kind == kTensorCoreBackend && has_int8_tensor_cores(gpu.sm));
  choice.fp16 = request.precision == Precision::fp16
                    ? has_fp16(gpu.sm)
                    : request.precision != Precision::fp32 && has_fast_fp16(gpu.sm);
  choice.reason = request.kind ? "as requested, on " + name : name + " " + gpu_merit(choice, wants_int8);
  if (wants_int8 && !choice.int8)
    choice.reason += choice.fp16 ? "; INT8 runs as FP16" : "; INT8 runs as FP32";
  return choice;
}

class NvidiaGpu final : public Device {
 public:
  std::vector<std::string> backends() const override {
    return {kTensorCoreBackend, kDp4aBackend, kCudaBackend, kCudnnBackend};
  }

  Offer offer(const BackendRequest& request, const Hardware& hardware) const override {
    check_as_sm(request.as_sm);
    const GpuProbe probe = hardware.nvidia ? *hardware.nvidia : probe_gpu(request.gpu);
    if (probe.problem == GpuProblem::none && probe.gpu) return {choose_on_gpu(request, *probe.gpu)};
    if (!request.kind && request.as_sm != 0)
      throw Error(fmt::format("as-sm {} needs a GPU: {}", request.as_sm, probe.detail));
    if (!request.kind && request.gpu != 0)
      throw Error(fmt::format("GPU {} cannot be used: {}", request.gpu, probe.detail));
    return {std::nullopt, probe.detail, probe.problem != GpuProblem::no_device};
  }

  BackendChoice in_fp32(BackendChoice choice) const override {
    choice.kind = kCudaBackend;
    choice.int8 = choice.fp16 = false;
    return choice;
  }

  std::unique_ptr<Backend> open(const BackendChoice& choice) const override {
    return cuda::make_backend(choice);
  }

  bool reads(Memory memory) const override { return memory == Memory::device || memory == Memory::texture; }

  Frame snapshot(const Slot& slot, int width, int height) const override {
    return cuda::snapshot(slot, width, height);
  }
};

}  // namespace

const Device& device() {
  static const NvidiaGpu gpu;
  return gpu;
}

}  // namespace saccade::hal::cuda

namespace saccade::hal {

GpuProbe probe_gpu(int index) { return diagnose(cuda::query_gpu(index), read_gpu_signs(""), index); }

}  // namespace saccade::hal
