// The clips' directory: names, the quota, and room on its disk.
#pragma once

#include <chrono>
#include <cstdint>
#include <list>
#include <mutex>
#include <string>
#include <unordered_map>

namespace saccade::clips {

/// A clip is STEM.mp4, and a snapshot STEM.jpg. A stem ends in a check code of the rest of it and of the
/// device's name. That code is how we know our own files, with no index to lose: anything else in the
/// directory, a clip that someone has renamed included, is never counted, served or deleted. For any thread.
class ClipStore {
 public:
  /// Takes stock of the directory, clears away what a crash left unfinished, and brings it under the quota.
  ClipStore(std::string directory, std::string device, std::int64_t quota);

  const std::string& directory() const { return directory_; }
  const std::string& device() const { return device_; }
  /// They take effect at the next `prune`. A `max_age` of 0 is no limit.
  void set_limits(std::int64_t quota, std::chrono::milliseconds max_age);

  /// Makes the directory if it has gone. Returns why it cannot be written, as an errno, or 0.
  int check_folder() const;
  /// Deletes the oldest until the rest are within the quota and the age.
  void prune();
  /// Deletes the oldest while the disk is nearly full.
  void make_room();

  /// A new stem. The quota spares its files until `end`.
  std::string begin(const std::string& camera, std::chrono::system_clock::time_point time);
  /// Notes the size that its files now have, and deletes the oldest others to make room. Returns the share of
  /// the quota that it takes, or of what the disk can hold if that is less.
  double measure(const std::string& stem);
  void end(const std::string& stem);

  /// The path of the file of that name, if it is one of ours and there; else empty.
  std::string find(const std::string& name) const;
  /// Whether one of our files is this camera's, or that of another whose name is written the same in files.
  static bool may_be_of(const std::string& name, const std::string& camera);

 private:
  struct Entry {
    std::string stem;
    std::int64_t bytes = 0;
    bool open = false;
    std::chrono::nanoseconds earliest{0};  ///< That its files may seem to have been written.
    std::chrono::nanoseconds written{0};
  };

  std::string code_of(const std::string& text) const;
  std::string stem_of(const std::string& name) const;

  Entry* entry_of(const std::string& stem);
  void forget(std::list<Entry>::iterator entry);
  bool oldest_has_expired() const;
  /// False when there is none.
  bool delete_oldest();

  const std::string directory_, device_;
  std::mutex mutex_;          ///< Never held while the disk is used.
  std::list<Entry> entries_;  ///< Oldest first.
  std::unordered_map<std::string, std::list<Entry>::iterator> by_stem_;
  std::int64_t bytes_ = 0;
  std::int64_t quota_;
  std::chrono::milliseconds max_age_{0};
  /// The latest time of any of our files. Those times give the order at the next start, so while the clock is
  /// behind this, new files are given later ones.
  std::chrono::nanoseconds newest_{0};
};

}  // namespace saccade::clips
