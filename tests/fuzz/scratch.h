// A folder for the files that the parsers are given, which goes with the process.
#pragma once

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

namespace saccade::fuzz {

inline const std::string& scratch() {
  namespace fs = std::filesystem;
  static const struct Scratch {
    Scratch() { fs::create_directories(folder); }
    ~Scratch() {
      std::error_code ignored;
      fs::remove_all(folder, ignored);
    }
    const std::string folder = fs::temp_directory_path() / ("saccade-fuzz-" + std::to_string(getpid()));
  } kScratch;
  return kScratch.folder;
}

/// Returns the file's path.
inline std::string save(const std::string& name, std::string_view bytes) {
  std::string path = scratch() + "/" + name;
  std::ofstream(path, std::ios::binary).write(bytes.data(), static_cast<std::streamsize>(bytes.size()));
  return path;
}

}  // namespace saccade::fuzz
