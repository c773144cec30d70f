// A JSON file in the state directory that follows something in memory.
#pragma once

#include <cstdint>
#include <functional>
#include <mutex>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <thread>

#include "base/steady_condition.h"
#include "pipelines/health/alarms.h"

namespace saccade::rules {

/// For any thread. One of its own does the writing, so that no camera waits for the disk. The file is
/// replaced atomically, at most once a second, and once more at the end.
class SavedFile {
 public:
  /// `describe` adds the contents to a document that has the format's version. It is called on the writer's
  /// thread.
  SavedFile(std::string path, int version, health::Alarms& alarms,
            std::function<void(nlohmann::ordered_json&)> describe);
  SavedFile(const SavedFile&) = delete;
  SavedFile& operator=(const SavedFile&) = delete;
  ~SavedFile();

  /// Gives the file to `read`, if there is one. Where that throws, the file is set aside with a warning, and
  /// this returns false. Throws InputError for a file of a later version. `what` names the contents, in the
  /// plural.
  bool load(const char* what, const std::function<void(const nlohmann::json&)>& read) const;

  void changed();

 private:
  void keep_saved();
  bool write();

  const std::string path_;
  const int version_;
  const std::function<void(nlohmann::ordered_json&)> describe_;
  health::Alarms& alarms_;
  health::Fault fault_;
  std::mutex mutex_;
  SteadyCondition wake_;
  bool unsaved_ = false;
  bool stopping_ = false;
  std::thread writer_;
};

constexpr std::uint64_t kLargestCount = std::uint64_t{1} << 62;

/// A whole number from 0 to kLargestCount. Throws for anything else.
std::int64_t count_in(const nlohmann::json& object, const char* key);

}  // namespace saccade::rules
