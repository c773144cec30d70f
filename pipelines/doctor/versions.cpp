#include "pipelines/doctor/versions.h"

#include <fmt/core.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/log.h"
#include "hal/frames/driver.h"
#include "pipelines/sources/gst/decoders.h"
#include "saccade/error.h"

namespace saccade::doctor {

std::map<std::string, std::string> list_versions() {
  std::map<std::string, std::string> versions = gst::list_versions();
  versions["compiler"] = __VERSION__;
  if (utsname system{}; uname(&system) == 0)
    versions["kernel"] = fmt::format("{} {}", system.release, system.machine);
  if (char libc[64] = {}; confstr(_CS_GNU_LIBC_VERSION, libc, sizeof libc) > 0) versions["libc"] = libc;
  try {
    int cuda = 0;
    hal::frames::call("cuDriverGetVersion", &cuda);
    versions["cuda_driver"] = fmt::format("{}.{}", cuda / 1000, cuda % 1000 / 10);
  } catch (const Error& error) {
    log::debug("{}", error.what());
  }
  return versions;
}

}  // namespace saccade::doctor
