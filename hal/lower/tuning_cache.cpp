#include "hal/lower/tuning_cache.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "base/log.h"

namespace saccade::hal::lower {

std::string cache_folder() {
  if (const char* cache = std::getenv("XDG_CACHE_HOME")) return std::string(cache) + "/saccade";
  const char* home = std::getenv("HOME");
  return home != nullptr ? std::string(home) + "/.cache/saccade" : "";
}

TuningCache::TuningCache() {
  if (cache_folder().empty()) return;
  path_ = cache_folder() + "/tuning.txt";
  std::ifstream file(path_);
  for (std::string key, name; std::getline(file, key, '\t') && std::getline(file, name);)
    winners_[key] = name;
}

std::string TuningCache::find(const std::string& key, bool from_this_run) {
  const std::lock_guard<std::mutex> lock(mutex_);
  const auto& winners = from_this_run ? fresh_ : winners_;
  const auto found = winners.find(key);
  return found == winners.end() ? "" : found->second;
}

void TuningCache::store(const std::string& key, const std::string& name) {
  const std::lock_guard<std::mutex> lock(mutex_);
  winners_[key] = fresh_[key] = name;
  std::error_code ignored;
  std::filesystem::create_directories(std::filesystem::path(path_).parent_path(), ignored);
  if (!(std::ofstream(path_, std::ios::app) << key << '\t' << name << std::endl) && fresh_.size() == 1)
    log::warn("the tuning cache '{}' cannot be written, so these results will not be kept", path_);
}

TuningCache& tuning_cache() {
  static TuningCache cache;
  return cache;
}

}  // namespace saccade::hal::lower
