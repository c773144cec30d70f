// The objects that are parked in front of each live camera, kept in a file so that a restart counts none
// again.
#pragma once

#include <chrono>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "pipelines/stages/rules/saved_file.h"
#include "runtime/tracking/tracker.h"

namespace saccade::rules {

/// A parked object, with the events that it has had.
struct Resident {
  struct Stay {
    std::string zone;
    double seconds = 0;
    bool dwelt = false;
  };

  tracking::ParkedObject object;
  int width = 0, height = 0;  ///< Of the picture that its box is in.
  std::string label;
  std::chrono::system_clock::time_point last_seen;
  double in_view = 0;  ///< Seconds.
  std::vector<Stay> stays;
};

/// For any thread.
class ParkedObjects {
 public:
  /// A damaged file is set aside with a warning. Throws InputError for a file of a later version.
  ParkedObjects(std::string path, health::Alarms& alarms);

  std::vector<Resident> of(const std::string& camera) const;
  /// The file follows at once where the objects or their events have changed, or if `final`. It follows their
  /// times only now and then.
  void set(const std::string& camera, std::vector<Resident> residents, bool final = false);
  /// Forgets every other camera.
  void keep_only(const std::set<std::string>& cameras);

 private:
  mutable std::mutex mutex_;
  std::map<std::string, std::vector<Resident>> cameras_;
  std::chrono::steady_clock::time_point last_change_;
  SavedFile file_;
};

}  // namespace saccade::rules
