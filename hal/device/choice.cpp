// Which backend suits a machine. Nothing here looks at one.
#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "hal/device/device.h"
#include "saccade/error.h"

namespace saccade::hal {
namespace {

constexpr int kMaxThreads = 1024;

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

void check_request(const BackendRequest& request) {
  if (request.threads < 0 || request.threads > kMaxThreads)
    throw InputError(fmt::format("threads must be from 1 to {}, not {}", kMaxThreads, request.threads));
  if (request.gpu < 0) throw InputError(fmt::format("gpu must be 0 or more, not {}", request.gpu));
  if (request.as_sm == 0 || find_limits(request.as_sm) != nullptr) return;
  std::string known;
  for (const Limits& row : kLimits) known += fmt::format("{}{}", known.empty() ? "" : ", ", row.sm);
  throw InputError(fmt::format("as-sm {} is not one of {}", request.as_sm, known));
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

BackendKind best_kind(int sm, std::optional<Precision> precision) {
  if (precision == Precision::fp32) return BackendKind::cuda;
  if (precision == Precision::int8 && has_dp4a(sm) && !has_int8_tensor_cores(sm)) return BackendKind::dp4a;
  return has_tensor_cores(sm) ? BackendKind::tensor_core : BackendKind::cuda;
}

void check_kind(BackendKind kind, int sm, std::optional<Precision> precision, const std::string& gpu) {
  if (kind == BackendKind::tensor_core && precision == Precision::fp32)
    throw InputError("the tensor-core backend has no FP32: use the cuda backend, or another precision");
  if (kind == BackendKind::tensor_core && !has_tensor_cores(sm))
    throw Error("the tensor-core backend cannot run: " + gpu + " has no tensor cores, which start at sm_70");
  if (kind == BackendKind::dp4a && !has_dp4a(sm))
    throw Error("the dp4a backend cannot run: " + gpu + " has no dp4a instruction");
}

/// Why `auto` came to this choice, as what the GPU has or does.
std::string gpu_merit(const BackendChoice& choice, bool wants_int8) {
  const int sm = choice.gpu->sm;
  if (choice.kind == BackendKind::tensor_core)
    return wants_int8 ? "has INT8 tensor cores" : "has FP16 tensor cores";
  if (choice.kind == BackendKind::dp4a) return "has dp4a but no INT8 tensor cores";
  if (wants_int8) return "has no INT8 instructions";
  if (has_tensor_cores(sm)) return "runs FP32 on its CUDA cores";
  return has_fast_fp16(sm) ? "has fast FP16 but no tensor cores" : "has neither tensor cores nor fast FP16";
}

BackendChoice choose_on_gpu(const BackendRequest& request, Gpu gpu, BackendChoice choice) {
  const std::string name = restrict_gpu(request.as_sm, gpu);
  const bool wants_int8 = request.precision == Precision::int8;
  choice.gpu = gpu;
  choice.kind = request.kind.value_or(best_kind(gpu.sm, request.precision));
  check_kind(choice.kind, gpu.sm, request.precision, name);
  choice.int8 = choice.kind == BackendKind::dp4a ||
                (choice.kind == BackendKind::tensor_core && has_int8_tensor_cores(gpu.sm));
  choice.fp16 = request.precision == Precision::fp16
                    ? has_fp16(gpu.sm)
                    : request.precision != Precision::fp32 && has_fast_fp16(gpu.sm);
  choice.reason = request.kind ? "as requested, on " + name : name + " " + gpu_merit(choice, wants_int8);
  if (wants_int8 && !choice.int8)
    choice.reason += choice.fp16 ? "; INT8 runs as FP16" : "; INT8 runs as FP32";
  return choice;
}

BackendChoice choose_on_host(const BackendRequest& request, const std::string& why, BackendChoice choice) {
  choice.kind = request.kind.value_or(BackendKind::cpu);
  choice.fp16 = choice.kind == BackendKind::reference && request.precision == Precision::fp16;
  choice.reason = fmt::format("{}; {} thread{}", why, choice.threads, choice.threads == 1 ? "" : "s");
  if (request.precision == Precision::fp16 && !choice.fp16) choice.reason += "; FP16 runs as FP32";
  return choice;
}

}  // namespace

std::string to_string(BackendKind kind) {
  static const char* const names[] = {"reference", "cpu", "cuda", "dp4a", "tensor-core", "cudnn"};
  return names[static_cast<int>(kind)];
}

std::string to_string(Precision precision) {
  static const char* const names[] = {"fp32", "fp16", "int8"};
  return names[static_cast<int>(precision)];
}

BackendChoice choose_backend(const BackendRequest& request, const GpuProbe& probe, int cores) {
  check_request(request);
  BackendChoice choice;
  choice.threads = request.threads > 0 ? request.threads : std::clamp(cores, 1, kMaxThreads);
  if (request.kind == BackendKind::cpu || request.kind == BackendKind::reference) {
    if (request.as_sm != 0) throw InputError("as-sm needs a GPU backend, not " + to_string(*request.kind));
    return choose_on_host(request, "as requested", choice);
  }
  if (probe.problem == GpuProblem::none && probe.gpu) return choose_on_gpu(request, *probe.gpu, choice);

  if (request.kind)
    throw Error(fmt::format("the {} backend cannot run: {}", to_string(*request.kind), probe.detail));
  if (request.as_sm != 0) throw Error(fmt::format("as-sm {} needs a GPU: {}", request.as_sm, probe.detail));
  if (request.gpu != 0) throw Error(fmt::format("GPU {} cannot be used: {}", request.gpu, probe.detail));
  if (probe.problem == GpuProblem::no_device) return choose_on_host(request, probe.detail, choice);
  if (request.require_gpu)
    throw Error(
        fmt::format("the GPU cannot be used: {}. To run without it, set `backend: cpu`", probe.detail));
  choice.warning = "the GPU cannot be used, so the CPU will be: " + probe.detail;
  return choose_on_host(request, "the GPU cannot be used", choice);
}

}  // namespace saccade::hal
