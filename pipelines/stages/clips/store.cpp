#include "pipelines/stages/clips/store.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <ctime>
#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "base/fnv.h"
#include "base/log.h"
#include "base/unfinished_files.h"
#include "base/utf8.h"
#include "pipelines/core/wall_clock.h"
#include "pipelines/health/disk.h"

namespace saccade::clips {
namespace {

constexpr const char* kExtensions[] = {".mp4", ".jpg"};
constexpr std::size_t kExtensionLength = 4;
constexpr std::size_t kCodeLength = 8;
constexpr std::size_t kLongestCamera = 64;
/// Kept free while clips are written; on a small disk, a quarter of it.
constexpr std::int64_t kReserveBytes = 64 << 20;
/// The finest step in a file's time that exFAT keeps.
constexpr std::chrono::milliseconds kTimeStep{10};

/// Letters, digits, '-', '_' and whatever is not ASCII: safe in a file name on any file system, and in a
/// shell.
bool is_plain(char c) {
  return (c & 0x80) != 0 || (c >= '0' && c <= '9') || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '-' ||
         c == '_';
}

std::string plain_name(const std::string& camera) {
  std::size_t length = std::min(camera.size(), kLongestCamera);
  while (!decode_utf8(camera.substr(0, length))) --length;  // Not in the middle of a character.
  std::string name = camera.substr(0, length);
  std::replace_if(
      name.begin(), name.end(), [](char c) { return !is_plain(c); }, '_');
  return name;
}

std::string timestamp(std::chrono::system_clock::time_point time) {
  const auto ms = std::chrono::duration_cast<std::chrono::milliseconds>(time.time_since_epoch()).count();
  const std::time_t seconds = ms / 1000;
  std::tm parts{};
  gmtime_r(&seconds, &parts);
  return fmt::format("{}{:02}{:02}T{:02}{:02}{:02}{:03}Z", parts.tm_year + 1900, parts.tm_mon + 1,
                     parts.tm_mday, parts.tm_hour, parts.tm_min, parts.tm_sec, ms % 1000);
}

/// Empty for anything but a regular file: we make no links.
std::optional<struct stat> regular_file(const std::string& path) {
  struct stat status {};
  if (lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return status;
}

std::chrono::nanoseconds time_written(const struct stat& file) {
  constexpr std::time_t kLatest = 9'000'000'000;  // that nanoseconds can count
  return std::chrono::seconds(std::clamp<std::time_t>(file.st_mtim.tv_sec, 0, kLatest)) +
         std::chrono::nanoseconds(file.st_mtim.tv_nsec);
}

void set_time_written(const std::string& path, std::chrono::nanoseconds time) {
  const timespec times[] = {{0, UTIME_OMIT},
                            {time / std::chrono::seconds(1), (time % std::chrono::seconds(1)).count()}};
  utimensat(AT_FDCWD, path.c_str(), times, AT_SYMLINK_NOFOLLOW);
}

std::int64_t spare_bytes(const health::DiskSpace& space) {
  return space.available - std::min(kReserveBytes, space.size / 4);
}

}  // namespace

ClipStore::ClipStore(std::string directory, std::string device, std::int64_t quota)
    : directory_(std::move(directory)), device_(std::move(device)), quota_(quota) {
  remove_unfinished_files(directory_, [&](const std::string& name) { return !stem_of(name).empty(); });
  std::map<std::string, std::pair<std::chrono::nanoseconds, std::int64_t>>
      found;  // When last written, and the size.
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(directory_.c_str()), closedir);
  while (const dirent* item = listing ? readdir(listing.get()) : nullptr) {
    const std::string stem = stem_of(item->d_name);
    if (const auto file = stem.empty() ? std::nullopt : regular_file(directory_ + "/" + item->d_name)) {
      if (file->st_size == 0 && unlink((directory_ + "/" + item->d_name).c_str()) == 0) continue;
      auto& [written, bytes] = found[stem];
      written = std::max(written, time_written(*file));
      newest_ = std::max(newest_, written);
      bytes += file->st_size;
    }
  }
  for (const auto& [stem, facts] : found) {
    by_stem_[stem] = entries_.insert(entries_.end(), {stem, facts.second, false, {}, facts.first});
    bytes_ += facts.second;
  }
  entries_.sort([](const Entry& a, const Entry& b) { return a.written < b.written; });
  prune();
}

void ClipStore::set_limits(std::int64_t quota, std::chrono::milliseconds max_age) {
  const std::lock_guard lock(mutex_);
  quota_ = quota;
  max_age_ = max_age;
}

int ClipStore::check_folder() const {
  std::error_code error;
  std::filesystem::create_directories(directory_, error);
  if (error) return error.value();
  if (access((directory_ + "/.").c_str(), W_OK | X_OK) != 0) return errno;
  const std::optional<health::DiskSpace> space = health::disk_space(directory_);
  return space && space->full() ? ENOSPC : 0;
}

std::string ClipStore::begin(const std::string& camera, std::chrono::system_clock::time_point time) {
  const std::lock_guard lock(mutex_);
  for (;; time += std::chrono::milliseconds(1)) {
    std::string stem = plain_name(camera) + "-" + timestamp(time) + "-";
    stem += code_of(stem);
    if (entry_of(stem) != nullptr) continue;
    by_stem_[stem] = entries_.insert(entries_.end(), {stem, 0, true, newest_ += kTimeStep});
    return stem;
  }
}

double ClipStore::measure(const std::string& stem) {
  std::unique_lock lock(mutex_);
  const Entry* known = entry_of(stem);
  const std::chrono::nanoseconds earliest = known != nullptr ? known->earliest : std::chrono::nanoseconds(0);
  lock.unlock();

  std::int64_t size = 0;
  std::chrono::nanoseconds written = earliest;
  for (const char* extension : kExtensions) {
    const std::string path = directory_ + "/" + stem + extension;
    const std::optional<struct stat> file = regular_file(path);
    if (!file) continue;
    size += file->st_size;
    written = std::max(written, time_written(*file));
    if (time_written(*file) < earliest) set_time_written(path, earliest);
  }
  const std::optional<health::DiskSpace> space = health::disk_space(directory_);

  lock.lock();
  newest_ = std::max(newest_, written);
  if (Entry* entry = entry_of(stem)) {
    bytes_ += size - std::exchange(entry->bytes, size);
    entry->written = written;
  }
  const std::int64_t room =
      space ? std::min(quota_, bytes_ + std::max<std::int64_t>(spare_bytes(*space), 0)) : quota_;
  const double share = static_cast<double>(size) / static_cast<double>(std::max<std::int64_t>(room, 1));
  lock.unlock();
  prune();
  return share;
}

void ClipStore::end(const std::string& stem) {
  const std::string video = directory_ + "/" + stem + ".mp4";
  if (const auto file = regular_file(video); file && file->st_size == 0) unlink(video.c_str());
  const double share = measure(stem);
  if (share > 1) log::warn("the clip {} is larger than the whole quota, and is deleted", stem);
  {
    const std::lock_guard lock(mutex_);
    if (Entry* entry = entry_of(stem)) {
      entry->open = false;
      if (share == 0) forget(by_stem_.at(stem));
    }
  }
  prune();
}

std::string ClipStore::find(const std::string& name) const {
  const std::string path = directory_ + "/" + name;
  return !stem_of(name).empty() && regular_file(path) ? path : "";
}

std::string ClipStore::code_of(const std::string& text) const {
  return fmt::format("{:08x}", fnv1a<std::uint32_t>(device_ + "/" + text));
}

/// Empty when the name is not one of ours. One that is has no slash, and no dot but its extension's.
bool ClipStore::may_be_of(const std::string& name, const std::string& camera) {
  const std::size_t before_code = name.rfind('-');
  return name.substr(0, name.rfind('-', before_code - 1)) == plain_name(camera);
}

std::string ClipStore::stem_of(const std::string& name) const {
  if (name.size() <= kCodeLength + kExtensionLength) return {};
  const std::string stem = name.substr(0, name.size() - kExtensionLength);
  const std::string text = stem.substr(0, stem.size() - kCodeLength);
  const bool ours =
      std::count(std::begin(kExtensions), std::end(kExtensions), name.substr(stem.size())) != 0 &&
      std::all_of(stem.begin(), stem.end(), is_plain) && text + code_of(text) == stem;
  return ours ? stem : "";
}

ClipStore::Entry* ClipStore::entry_of(const std::string& stem) {
  const auto found = by_stem_.find(stem);
  return found == by_stem_.end() ? nullptr : &*found->second;
}

void ClipStore::forget(std::list<Entry>::iterator entry) {
  bytes_ -= entry->bytes;
  by_stem_.erase(entry->stem);
  entries_.erase(entry);
}

/// One that was written before the clock was set is as old as the next.
bool ClipStore::oldest_has_expired() const {
  if (max_age_.count() == 0) return false;
  const auto dated = std::find_if(entries_.begin(), entries_.end(), [](const Entry& entry) {
    return !entry.open && entry.written >= kClockIsSet;
  });
  return dated != entries_.end() &&
         std::chrono::system_clock::now().time_since_epoch() - dated->written > max_age_;
}

void ClipStore::prune() {
  const auto over_a_limit = [&] {
    const std::lock_guard lock(mutex_);
    return bytes_ > quota_ || oldest_has_expired();
  };
  while (over_a_limit() && delete_oldest()) continue;
}

void ClipStore::make_room() {
  for (;;) {
    const std::optional<health::DiskSpace> space = health::disk_space(directory_);
    if (!space || spare_bytes(*space) >= 0) return;
    std::unique_lock lock(mutex_);
    const bool would_help = !health::DiskSpace{space->size, space->available + bytes_}.full();
    lock.unlock();
    if (!would_help || !delete_oldest()) return;
  }
}

bool ClipStore::delete_oldest() {
  std::unique_lock lock(mutex_);
  const auto oldest =
      std::find_if(entries_.begin(), entries_.end(), [](const Entry& entry) { return !entry.open; });
  if (oldest == entries_.end()) return false;
  const Entry doomed = *oldest;
  forget(oldest);
  lock.unlock();
  for (const char* extension : kExtensions) {
    const std::string path = find(doomed.stem + extension);
    if (path.empty() || unlink(path.c_str()) == 0) continue;
    const int error = errno;
    log::warn("cannot delete {}: {}", path, std::strerror(error));
    if (error != EROFS) continue;
    lock.lock();  // It is still there when the disk is mended.
    by_stem_[doomed.stem] = entries_.insert(entries_.begin(), doomed);
    bytes_ += doomed.bytes;
    return false;
  }
  return true;
}

}  // namespace saccade::clips
