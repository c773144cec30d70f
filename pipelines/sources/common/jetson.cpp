#include "pipelines/sources/common/jetson.h"

#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>
#include <string>

namespace saccade::sources {
namespace {

/// GStreamer's libav plugin needs libgomp, and libgomp needs static thread-local storage. Before glibc 2.32
/// the GPU's libraries use all of that up on ARM. GStreamer's plugin scanner is a child process, which loads
/// them too, and would blacklist the plugin.
void load_libgomp_first() {
  const std::string name = "libgomp.so.1";
  if (dlopen(name.c_str(), RTLD_LAZY) == nullptr) return;
  const char* variable = std::getenv("LD_PRELOAD");
  const std::string preloaded = variable != nullptr ? variable : "";
  if (preloaded.find(name) == std::string::npos)
    setenv("LD_PRELOAD", (preloaded.empty() ? name : preloaded + ":" + name).c_str(), 1);
}

}  // namespace

bool is_jetson() { return access("/etc/nv_tegra_release", F_OK) == 0 || access("/dev/nvmap", F_OK) == 0; }

void prepare_for_jetson() {
  if (!is_jetson()) return;
  // EGL needs no screen, but fails if this names one that is remote or closed to us, as under `ssh -X`.
  unsetenv("DISPLAY");
  load_libgomp_first();
}

}  // namespace saccade::sources
