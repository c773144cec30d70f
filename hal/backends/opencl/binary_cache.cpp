#include "hal/backends/opencl/binary_cache.h"

#include <fmt/core.h>

#include <filesystem>
#include <map>
#include <mutex>

#include "base/files.h"
#include "base/fnv.h"
#include "base/log.h"
#include "hal/lower/tuning_cache.h"
#include "saccade/error.h"

namespace saccade::hal::opencl {
namespace {

namespace fs = std::filesystem;

constexpr std::uintmax_t kMaxCacheBytes = 256 << 20;

fs::path binary_path(const std::string& key) {
  return fmt::format("{}/opencl/{:016x}.bin", lower::cache_folder(), fnv1a<std::uint64_t>(key));
}

/// A file's first line, which ties what follows to its key.
std::string seal(const std::string& key, const std::string& binary) {
  return fmt::format("{:016x}\n", fnv1a<std::uint64_t>(binary + key));
}

void remove_oldest(const fs::path& folder) {
  std::error_code ignored;
  std::multimap<fs::file_time_type, fs::path, std::greater<>> newest_first;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored))
    if (entry.is_regular_file(ignored)) newest_first.emplace(entry.last_write_time(ignored), entry.path());
  std::uintmax_t bytes = 0;
  for (const auto& file : newest_first) {
    std::error_code gone;
    const std::uintmax_t size = fs::file_size(file.second, gone);
    if (!gone) bytes += size;
    if (bytes > kMaxCacheBytes) fs::remove(file.second, ignored);
  }
}

}  // namespace

std::string find_binary(const std::string& key) {
  std::error_code ignored;
  const fs::path path = binary_path(key);
  if (lower::cache_folder().empty() || !fs::exists(path, ignored)) return "";
  try {
    const std::string file = read_file(path, kMaxCacheBytes);
    const std::size_t start = file.find('\n') + 1;
    std::string binary = file.substr(start);
    if (file.compare(0, start, seal(key, binary)) == 0) return binary;
    log::warn("the cached kernel {} is damaged, and will be built again", path.string());
  } catch (const Error& error) {
    log::warn("{}; that kernel will be built again", error.what());
  }
  return "";
}

void store_binary(const std::string& key, const std::string& binary) {
  static std::once_flag trimmed_once, warned_once;
  if (lower::cache_folder().empty() || binary.empty()) return;
  const fs::path path = binary_path(key);
  try {
    fs::create_directories(path.parent_path());
    std::call_once(trimmed_once, remove_oldest, path.parent_path());
    write_file(path, seal(key, binary) + binary);
  } catch (const std::exception& error) {
    std::call_once(warned_once, [&] {
      log::warn("kernels will be compiled again at each start, since {}", error.what());
    });
  }
}

}  // namespace saccade::hal::opencl
