#include "hal/device/diagnosis.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>

#include "base/system_files.h"

namespace saccade::hal {
namespace {

bool starts_with(const std::string& path, const std::string& prefix) {
  std::string word;
  return std::ifstream(path) >> word && word.compare(0, prefix.size(), prefix) == 0;
}

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

GpuProbe fault(GpuProblem problem, std::string detail) { return {std::nullopt, problem, std::move(detail)}; }

GpuProbe no_code(const Gpu& gpu) {
  return {
      gpu, GpuProblem::no_code,
      fmt::format("this build has no code for {} (sm_{}); install the package for this board, or build with "
                  "-DSACCADE_CUDA_ARCHS={}",
                  gpu.name, gpu.sm, gpu.sm)};
}

/// For a GPU that is there, but that the runtime could not start.
GpuProbe unusable(const GpuProbe& said, const GpuSigns& signs) {
  if (!signs.refused.empty())
    return fault(GpuProblem::no_permission,
                 fmt::format("this user may not open {}; add it to the group that owns that file "
                             "(`sudo usermod -aG video,render $USER`) and log in again",
                             signs.refused.front()));
  if (signs.nodes.empty() && (signs.kernel_driver || signs.jetson))
    return fault(
        GpuProblem::no_permission,
        "the GPU's files are missing from /dev; start a container with `--runtime nvidia` or `--gpus all`, "
        "take PrivateDevices= out of a systemd unit, or run `nvidia-modprobe -u -c 0`");
  if (said.problem == GpuProblem::old_driver)
    return fault(GpuProblem::old_driver,
                 fmt::format("the NVIDIA driver is older than this build's CUDA ({}); {}", said.detail,
                             signs.jetson ? "install the package for this JetPack, or build on the board"
                                          : "upgrade the driver, or build with an older CUDA toolkit"));
  return fault(
      GpuProblem::no_driver,
      fmt::format("there is an NVIDIA GPU but no working driver ({}); {}", said.detail,
                  signs.jetson          ? "install nvidia-l4t-cuda"
                  : signs.kernel_driver ? "install the libcuda that matches the kernel's driver, and reboot"
                                        : "install NVIDIA's driver and reboot"));
}

}  // namespace

GpuSigns read_gpu_signs(const std::string& root) {
  GpuSigns signs;
  signs.jetson = exists(root + "/etc/nv_tegra_release") || exists(root + "/sys/module/nvgpu");
  signs.kernel_driver = exists(root + "/proc/driver/nvidia/version");
  for (const std::string& device : matching_paths(root + "/sys/bus/pci/devices/*"))
    if (starts_with(device + "/vendor", "0x10de") && starts_with(device + "/class", "0x03"))
      signs.on_pci = true;
  for (const char* pattern : {"/dev/nvidiactl", "/dev/nvidia[0-9]*", "/dev/nvidia-uvm", "/dev/nvmap",
                              "/dev/nvhost-ctrl-gpu", "/dev/nvgpu/igpu0/ctrl"}) {
    for (const std::string& node : matching_paths(root + pattern)) {
      signs.nodes.push_back(node.substr(root.size()));
      if (access(node.c_str(), R_OK | W_OK) != 0) signs.refused.push_back(signs.nodes.back());
    }
  }
  signs.hidden = root.empty() && std::getenv("CUDA_VISIBLE_DEVICES") != nullptr;
  return signs;
}

GpuProbe diagnose(GpuProbe said, const GpuSigns& signs, int index) {
  if (said.gpu)
    return said.problem == GpuProblem::no_code || said.gpu->code_sm == 0 ? no_code(*said.gpu) : said;
  if (!signs.jetson && !signs.on_pci && !signs.kernel_driver && signs.nodes.empty())
    return fault(GpuProblem::no_device, "this machine has no NVIDIA GPU");
  if (said.problem == GpuProblem::built_without_cuda)
    return fault(
        said.problem,
        "there is an NVIDIA GPU, but this saccade was built without CUDA; install the CUDA toolkit and "
        "build again");
  if (said.problem == GpuProblem::no_device && signs.refused.empty() && !signs.nodes.empty()) {
    if (signs.hidden) return fault(said.problem, fmt::format("CUDA_VISIBLE_DEVICES leaves no GPU {}", index));
    if (index > 0)
      return fault(said.problem, fmt::format("this machine has no GPU {}; the first is 0", index));
  }
  return unusable(said, signs);
}

}  // namespace saccade::hal
