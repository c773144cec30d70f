// How much room a disk has.
#pragma once

#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>

namespace saccade::health {

/// In bytes.
struct DiskSpace {
  std::int64_t size = 0, available = 0;

  /// Under 1 MiB is left, or a hundredth of a small disk.
  bool full() const { return available < std::min<std::int64_t>(1 << 20, size / 100); }
};

/// Empty where the file system does not say.
inline std::optional<DiskSpace> disk_space(const std::string& folder) {
  struct statvfs disk {};
  if (statvfs(folder.c_str(), &disk) != 0 || disk.f_blocks == 0) return std::nullopt;
  const auto bytes = [&](std::uint64_t blocks) { return static_cast<std::int64_t>(blocks * disk.f_frsize); };
  return DiskSpace{bytes(disk.f_blocks), bytes(geteuid() == 0 ? disk.f_bfree : disk.f_bavail)};
}

}  // namespace saccade::health
