#include "pipelines/stages/rules/saved_file.h"

#include <unistd.h>

#include <cstdio>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <utility>

#include "base/files.h"
#include "base/log.h"
#include "pipelines/health/disk.h"
#include "saccade/error.h"

namespace saccade::rules {

/// Between two writes, to spare an SD card. It is also the most that a power cut or SIGKILL can lose.
constexpr std::chrono::seconds kRest{1};

std::int64_t count_in(const nlohmann::json& object, const char* key) {
  const nlohmann::json& value = object.at(key);
  if (!value.is_number_unsigned() || value.get<std::uint64_t>() > kLargestCount)
    throw std::range_error(fmt::format("'{}' is no count", key));
  return value.get<std::int64_t>();
}

SavedFile::SavedFile(std::string path, int version, health::Alarms& alarms,
                     std::function<void(nlohmann::ordered_json&)> describe)
    : path_(std::move(path)),
      version_(version),
      describe_(std::move(describe)),
      alarms_(alarms),
      fault_(alarms),
      writer_([this] { keep_saved(); }) {}

SavedFile::~SavedFile() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  writer_.join();
}

bool SavedFile::load(const char* what, const std::function<void(const nlohmann::json&)>& read) const {
  if (access(path_.c_str(), F_OK) != 0) return true;
  try {
    const nlohmann::json file = nlohmann::json::parse(read_file(path_));
    if (const std::int64_t version = count_in(file, "version"); version > version_)
      throw InputError(fmt::format("{}: these {} are in format {}, from a later saccade; this one reads {}",
                                   path_, what, version, version_));
    read(file);
    return true;
  } catch (const Error&) {
    throw;
  } catch (const std::exception& error) {
    const std::string aside = path_ + ".damaged";
    std::rename(path_.c_str(), aside.c_str());
    log::warn("{} is damaged ({}). It is now {}, and {} start from zero", path_, error.what(), aside, what);
    return false;
  }
}

void SavedFile::changed() {
  const std::lock_guard lock(mutex_);
  unsaved_ = true;
  wake_.notify_all();
}

bool SavedFile::write() {
  nlohmann::ordered_json file;
  file["version"] = version_;
  describe_(file);
  const health::DiskCall call(alarms_, path_);
  try {
    write_file(path_, file.dump(1, ' ', false, nlohmann::ordered_json::error_handler_t::replace) + "\n");
    fault_.clear();
    return true;
  } catch (const Error& error) {
    const auto space = health::disk_space(path_.substr(0, path_.rfind('/') + 1));
    fault_.raise(space && space->full() ? health::Alarm::disk_full : health::Alarm::write_failed,
                 error.what());
    return false;
  }
}

void SavedFile::keep_saved() {
  std::unique_lock lock(mutex_);
  for (bool last = false; !last;) {
    wake_.wait(lock, [&] { return unsaved_ || stopping_; });
    last = stopping_;
    if (!std::exchange(unsaved_, false)) continue;
    lock.unlock();
    const bool written = write();
    lock.lock();
    unsaved_ = unsaved_ || !written;
    wake_.wait_for(lock, kRest, [&] { return stopping_; });
  }
}

}  // namespace saccade::rules
