#include "hal/device/device.h"
#include "hal/device/diagnosis.h"
#include "saccade/error.h"
#include "tests/support/support.h"

namespace saccade::hal {
namespace {

using test::contains;

GpuProbe card(int sm, int code_sm = 0) {
  return {Gpu{0, "Card", sm, 132, 227 << 10, 228 << 10, 64 << 10, 2048, 50 << 20, 80LL << 30, false,
              code_sm != 0 ? code_sm : sm}};
}

/// The backend, and what its integer and floating-point layers run in.
std::string chosen(const BackendRequest& request, const GpuProbe& probe) {
  const BackendChoice choice = choose_backend(request, probe, 4);
  return choice.kind + (choice.int8 && request.precision == Precision::int8 ? " int8" : "") +
         (choice.fp16 ? " fp16" : " fp32");
}

std::string refusal(const BackendRequest& request, const GpuProbe& probe) {
  try {
    choose_backend(request, probe, 4);
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

TEST_CASE("each board gets its backend, whether it is real or imitated") {
  const struct {
    std::string board;
    int sm;
    std::string quantised, floating;
  } boards[] = {
      {"Nano", 53, "cuda fp16", "cuda fp16"},
      {"GTX 1080", 61, "dp4a int8 fp32", "cuda fp32"},
      {"TX2", 62, "cuda fp16", "cuda fp16"},
      {"V100", 70, "dp4a int8 fp16", "tensor-core fp16"},
      {"Xavier", 72, "tensor-core int8 fp16", "tensor-core fp16"},
      {"T4", 75, "tensor-core int8 fp16", "tensor-core fp16"},
      {"Orin", 87, "tensor-core int8 fp16", "tensor-core fp16"},
      {"Thor", 110, "tensor-core int8 fp16", "tensor-core fp16"},
  };
  for (const auto& row : boards) {
    INFO(row.board);
    CHECK(chosen({{}, Precision::int8}, card(row.sm)) == row.quantised);
    CHECK(chosen({{}, Precision::int8, row.sm}, card(120)) == row.quantised);
    CHECK(chosen({}, card(row.sm)) == row.floating);
    CHECK(chosen({{}, Precision::fp32}, card(row.sm)) == "cuda fp32");
  }
}

TEST_CASE("as-sm and older code lower the limits, and the reason says so") {
  const BackendChoice nano = choose_backend({{}, {}, 53}, card(90), 4);
  CHECK(nano.gpu->sm == 53);
  CHECK(nano.gpu->registers_per_block == 32768);
  CHECK(nano.gpu->shared_per_block == 49152);
  CHECK(nano.reason == "Card (sm_90, acting as sm_53) has fast FP16 but no tensor cores");

  const BackendChoice old = choose_backend({{}, Precision::int8, 87}, card(90, 75), 4);
  CHECK(old.gpu->sm == 75);
  CHECK(old.gpu->shared_per_block == 65536);
  CHECK(old.gpu->threads_per_multiprocessor == 1024);
  CHECK(contains(old.reason, "this build's sm_75 code"));
}

TEST_CASE("a request that cannot be met is an error") {
  CHECK(contains(refusal({"tensor-core"}, card(62)), "has no tensor cores"));
  CHECK(contains(refusal({"dp4a"}, card(62)), "has no dp4a"));
  CHECK(contains(refusal({"tensor-core", Precision::fp32}, card(87)), "no FP32"));
  CHECK(contains(refusal({{}, {}, 87}, card(72)), "cannot act as the newer sm_87"));
  CHECK(contains(refusal({{}, {}, 73}, card(90)), "is not one of 53,"));
  CHECK(contains(refusal({"cpu", {}, 72}, card(90)), "needs a GPU"));
  const GpuProbe none{{}, GpuProblem::no_device, "there is none"};
  CHECK(refusal({"cuda"}, none) == "the cuda backend cannot run: there is none");
  CHECK(refusal({{}, {}, 0, 1}, none) == "GPU 1 cannot be used: there is none");
}

TEST_CASE("a missing GPU is no cause for a warning; an unusable one is, and stops a service") {
  BackendRequest service;
  service.require_gpu = true;
  const BackendChoice laptop = choose_backend(service, {{}, GpuProblem::no_device, "no GPU"}, 4);
  CHECK(laptop.kind == "cpu");
  CHECK(laptop.threads == 4);
  CHECK(laptop.warning.empty());
  for (const GpuProblem problem : {GpuProblem::no_permission, GpuProblem::no_driver, GpuProblem::old_driver,
                                   GpuProblem::no_code, GpuProblem::built_without_cuda}) {
    const GpuProbe probe{problem == GpuProblem::no_code ? card(87).gpu : std::nullopt, problem, "the cause"};
    CHECK(chosen({}, probe) == "cpu fp32");
    CHECK(contains(choose_backend({}, probe, 4).warning, "the cause"));
    CHECK(contains(refusal(service, probe), "the cause"));
    CHECK(refusal({"cpu", {}, 0, 0, 0, true}, probe).empty());
  }
}

TEST_CASE("the machine's files tell the faults apart") {
  const GpuProbe no_device{{}, GpuProblem::no_device, "no device"},
      no_driver{{}, GpuProblem::no_driver, "no libcuda"};
  const GpuProbe no_cuda{{}, GpuProblem::built_without_cuda, ""}, old{{}, GpuProblem::old_driver, "11.4"};
  const test::Scratch root;
  const auto problem = [&](const GpuProbe& said) {
    return diagnose(said, read_gpu_signs(root.path()), 0).problem;
  };

  root.write("sys/bus/pci/devices/0/vendor", "0x10de\n");
  root.write("sys/bus/pci/devices/0/class", "0x060400\n");  // A bridge.
  CHECK(problem(no_driver) == GpuProblem::no_device);
  CHECK(problem(no_cuda) == GpuProblem::no_device);

  root.write("sys/bus/pci/devices/0/class", "0x030200\n");
  CHECK(problem(no_driver) == GpuProblem::no_driver);
  CHECK(problem(no_cuda) == GpuProblem::built_without_cuda);

  root.write("proc/driver/nvidia/version", "NVRM");
  CHECK(contains(diagnose(no_device, read_gpu_signs(root.path()), 0).detail, "missing from /dev"));

  root.write("dev/nvidiactl", "");
  CHECK(problem(old) == GpuProblem::old_driver);
  GpuSigns signs = read_gpu_signs(root.path());
  CHECK(contains(diagnose(no_device, signs, 2).detail, "no GPU 2"));
  signs.refused = signs.nodes;
  CHECK(diagnose(no_device, signs, 0).problem == GpuProblem::no_permission);
  CHECK(contains(diagnose(no_device, signs, 0).detail, "may not open /dev/nvidiactl"));

  GpuProbe foreign = card(87);
  foreign.gpu->code_sm = 0;
  CHECK(contains(diagnose(foreign, signs, 0).detail, "-DSACCADE_CUDA_ARCHS=87"));
}

}  // namespace
}  // namespace saccade::hal
