// Runs this program again as a child, for work that may crash or hang inside a driver.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "base/descriptor.h"

namespace saccade::doctor {

/// A file with no name, which needs no folder that can be written. Throws Error.
class MemoryFile {
 public:
  explicit MemoryFile(const std::string& bytes = "");

  int descriptor() const { return file_.get(); }
  /// For this process alone.
  std::string path() const;

 private:
  Descriptor file_;
};

struct ChildResult {
  std::string output;
  /// Empty if it exited with 0. Otherwise how it ended, and its last words, with no home folder in them.
  std::string failure;
  bool interrupted = false;  ///< It was told to stop, or we were, so `failure` says nothing of its work.
};

/// The child is killed at `time_limit`. Throws Error if it cannot be started.
ChildResult run_child(const std::vector<std::string>& arguments, std::chrono::seconds time_limit,
                      const std::string& program = "/proc/self/exe");

}  // namespace saccade::doctor
