#include "hal/backends/opencl/device.h"

#include <fmt/core.h>

#include "hal/backends/opencl/executable.h"
#include "hal/backends/opencl/frames.h"
#include "hal/backends/opencl/task.h"
#include "saccade/error.h"

namespace saccade::hal::opencl {
namespace {

constexpr char kOpenClBackend[] = "opencl";

class OpenClBackend final : public Backend {
 public:
  explicit OpenClBackend(const BackendChoice& choice)
      : choice_(choice), context_(Context::of(choice.device_index)) {}

  const BackendChoice& choice() const override { return choice_; }
  bool supports(const Operation& operation) const override { return has_kernel(operation); }
  Frame upload(const Frame& frame) override { return upload_frame(frame, context_); }

 private:
  std::unique_ptr<Executable> build(const Program& program, const CompileOptions& options) override {
    // OpenCL lets several threads compile at once, but PoCL makes them take turns, and Oclgrind crashes.
    const bool parallel = context_.device().has(kNvidiaExtension);
    return make_executable(program, options, context_, parallel ? choice_.threads : 1);
  }

  BackendChoice choice_;
  Context& context_;
};

class OpenClDevice final : public Device {
 public:
  std::vector<std::string> backends() const override { return {kOpenClBackend}; }

  Offer offer(const BackendRequest& request, const Hardware& /*hardware*/) const override {
    if (request.as_sm != 0) throw InputError("as-sm needs a CUDA backend, not opencl");
    const std::vector<Properties>& devices = probe().devices;
    if (devices.empty()) return {std::nullopt, probe().obstacle};
    if (request.gpu >= static_cast<int>(devices.size()))
      throw InputError(fmt::format("gpu is {}, but the last OpenCL device is {}; `saccade doctor` lists them",
                                   request.gpu, devices.size() - 1));
    const Properties& chosen = devices[request.gpu];
    BackendChoice choice{kOpenClBackend};
    // Any device can store FP16. Only those that have it as an extension are likely to convert it quickly.
    choice.fp16 = request.precision == Precision::fp16 ||
                  (request.precision != Precision::fp32 && !chosen.is_cpu && chosen.has("cl_khr_fp16"));
    choice.threads = request.threads;
    choice.device_name = chosen.name;
    choice.device_index = request.gpu;
    choice.compiles_slowly = true;
    choice.reason = "as requested; " + chosen.name;
    return {choice};
  }

  std::optional<Alternative> alternative() const override {
    Alternative all{kOpenClBackend, "OpenCL", {}};
    for (const Properties& one : probe().devices)
      all.processors.push_back({one.name, one.driver, one.is_cpu, one.compute_units});
    return all;
  }

  BackendChoice in_fp32(BackendChoice choice) const override {
    choice.int8 = choice.fp16 = false;
    return choice;
  }

  std::unique_ptr<Backend> open(const BackendChoice& choice) const override {
    return std::make_unique<OpenClBackend>(choice);
  }

  /// Its frames are all in host memory, which the CPU reads.
  bool reads(Memory /*memory*/) const override { return false; }
  Frame snapshot(const Slot& /*slot*/, int /*width*/, int /*height*/) const override {
    throw Error("the opencl backend takes no snapshots");
  }
};

}  // namespace

const Device& device() {
  static const OpenClDevice opencl;
  return opencl;
}

}  // namespace saccade::hal::opencl
