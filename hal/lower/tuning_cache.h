// What `bench --tune` has found, in the user's cache folder.
#pragma once

#include <map>
#include <mutex>
#include <string>

namespace saccade::hal::lower {

/// saccade's own folder in the user's cache. It may not exist yet, and is empty for a user without a home.
std::string cache_folder();

/// The winners of earlier tuning, as lines of "device and shape<tab>tiling". It is only ever a preference
/// among the tilings that fit, so a stale or damaged line does no harm.
class TuningCache {
 public:
  TuningCache();

  /// Empty where there is none.
  std::string find(const std::string& key, bool from_this_run);
  void store(const std::string& key, const std::string& name);

 private:
  std::mutex mutex_;
  std::string path_;
  std::map<std::string, std::string> winners_, fresh_;
};

TuningCache& tuning_cache();

}  // namespace saccade::hal::lower
