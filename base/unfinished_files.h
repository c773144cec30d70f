// What `write_file` leaves behind when its process is killed.
#pragma once

#include <unistd.h>

#include <filesystem>
#include <string>

namespace saccade {

/// Removes from `folder` each NAME.PID-SERIAL.part for whose NAME `is_ours` holds. Nothing may be writing
/// those.
template <class Predicate>
void remove_unfinished_files(const std::string& folder, Predicate is_ours) {
  namespace fs = std::filesystem;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    const fs::path numbered = entry->path().stem();
    const std::string numbers = numbered.extension();
    if (entry->path().extension() == ".part" && numbers.find('-') != std::string::npos &&
        numbers.find_first_not_of(".-0123456789") == std::string::npos && is_ours(numbered.stem().string()))
      unlink(entry->path().c_str());
  }
}

}  // namespace saccade
