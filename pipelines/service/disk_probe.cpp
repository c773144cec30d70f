#include "pipelines/service/disk_probe.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <future>
#include <thread>

#include "base/descriptor.h"

namespace saccade::service {
namespace {

constexpr std::chrono::seconds kProbeTime{10};

bool has_same_outputs(const config::Config& a, const config::Config& b) {
  const auto same = [](const outputs::OutputSettings& one, const outputs::OutputSettings& other) {
    return one.name == other.name && one.signature == other.signature;
  };
  return a.device == b.device &&
         std::is_permutation(a.outputs.begin(), a.outputs.end(), b.outputs.begin(), b.outputs.end(), same);
}

/// The least that is a write, and needs no room. A failure is an answer too.
void touch(const std::string& folder) {
  const Descriptor directory(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (directory && futimens(directory.get(), nullptr) == 0) fsync(directory.get());
}

}  // namespace

void check_state_disk(const config::Config& running, const config::Config& next) {
  if (has_same_outputs(running, next)) return;
  static std::future<void> probe;  // One that is stuck is waited for again, so threads do not pile up.
  if (!probe.valid()) {
    std::packaged_task<void()> task([folder = next.state_directory] { touch(folder); });
    std::future<void> answer = task.get_future();
    std::thread(std::move(task)).detach();
    probe = std::move(answer);
  }
  if (probe.wait_for(kProbeTime) != std::future_status::ready)
    throw Error(next.state_directory + ": the disk does not answer, so the outputs cannot be changed");
  probe.get();
}

}  // namespace saccade::service
