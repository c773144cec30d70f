// A user's file, read in parts, so that a large one of the wrong kind is refused before it fills memory.
#pragma once

#include <cstdint>
#include <cstdio>
#include <memory>
#include <string>
#include <string_view>

#include "saccade/error.h"

namespace saccade {

/// Runs `action`, and puts `path` in front of an InputError from it.
template <class Action>
auto in_file(const std::string& path, const Action& action) -> decltype(action()) {
  try {
    return action();
  } catch (const InputError& error) {
    throw InputError(path + ": " + error.what());
  }
}

/// Its errors are InputErrors that give the cause, but not the path. A pipe cannot skip and does not know its
/// size, so it is read and held as far as each call needs.
class InputFile {
 public:
  /// Throws when the file is missing, unreadable, a folder, a device or larger than `limit`.
  InputFile(const std::string& path, std::int64_t limit);

  std::size_t size();

  /// Up to `count` bytes from `offset`, which last until the next call.
  std::string_view peek(std::size_t offset, std::size_t count);

  /// The whole file. One that is still being written may differ from what was peeked at.
  std::string read() &&;

 private:
  void seek(std::size_t offset);
  void read_on_to(std::size_t end);
  void check_size(std::size_t size) const;

  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
  std::size_t limit_;
  std::size_t stated_size_ = 0;  ///< 0 for pipes and /proc files.
  std::size_t held_from_ = 0;
  std::string held_;
};

}  // namespace saccade
