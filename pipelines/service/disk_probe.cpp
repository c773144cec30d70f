#include "pipelines/service/disk_probe.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <map>
#include <set>
#include <thread>

#include "base/descriptor.h"

namespace saccade::service {
namespace {

/// Those that write no file of their own have one.
std::set<std::pair<std::string, std::string>> outputs_with_outboxes(const config::Config& config) {
  std::set<std::pair<std::string, std::string>> found;
  for (const outputs::OutputSettings& output : config.outputs)
    if (!output.path) found.emplace(output.name, config.device + "\n" + output.signature);
  return found;
}

/// The least that is a write, and needs no room. A failure is an answer too.
void touch(const std::string& folder) {
  const Descriptor directory(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (directory && futimens(directory.get(), nullptr) == 0) fsync(directory.get());
}

}  // namespace

bool ends_in_time(const std::string& path, std::chrono::milliseconds patience, std::function<void()> call) {
  static std::map<std::string, std::future<void>> unfinished;
  const auto has_ended = [&] {
    return unfinished.at(path).wait_for(patience) == std::future_status::ready && unfinished.erase(path) != 0;
  };
  if (unfinished.count(path) != 0 && !has_ended()) return false;
  std::packaged_task<void()> task(std::move(call));
  std::future<void> end = task.get_future();
  std::thread(std::move(task)).detach();
  unfinished[path] = std::move(end);
  return has_ended();
}

void check_disk_answers(const std::string& folder, const char* consequence) {
  // A frozen disk still answers reads, so those are not made to wait behind this.
  if (!ends_in_time("a write to " + folder, health::kDiskPatience, [folder] { touch(folder); }))
    throw Error(fmt::format("{}: the disk does not answer, so {}", folder, consequence));
}

void check_disks(const config::Config& running, const config::Config& next) {
  if (outputs_with_outboxes(running) != outputs_with_outboxes(next))
    check_disk_answers(next.state_directory, "the outputs cannot be changed");
  if (!next.clips) return;
  if (!running.clips || running.clips->directory != next.clips->directory || running.device != next.device)
    check_disk_answers(next.clips->directory, "clips cannot be kept there");
}

}  // namespace saccade::service
