#include "pipelines/stages/rules/counts.h"

#include <unistd.h>

#include <cstdio>
#include <ctime>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <utility>

#include "base/files.h"
#include "base/log.h"

namespace saccade::rules {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kVersion = 1;
constexpr std::uint64_t kLargestCount = std::uint64_t{1} << 62;
/// Between two writes, to spare an SD card. It is also the most that a power cut or SIGKILL can lose.
constexpr std::chrono::seconds kRest{1};

std::string local_day() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  localtime_r(&now, &parts);
  return fmt::format("{}-{:02}-{:02}", parts.tm_year + 1900, parts.tm_mon + 1, parts.tm_mday);
}

std::int64_t count_in(const nlohmann::json& object, const char* key) {
  const nlohmann::json& value = object.at(key);
  if (!value.is_number_unsigned() || value.get<std::uint64_t>() > kLargestCount)
    throw std::range_error(fmt::format("'{}' is no count", key));
  return value.get<std::int64_t>();
}

}  // namespace

Counts::Counts(std::string path) : path_(std::move(path)) {
  if (access(path_.c_str(), F_OK) == 0) load();
  writer_ = std::thread([this] { keep_saved(); });
}

Counts::~Counts() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  writer_.join();
}

void Counts::add(Event& event) {
  if (event.type != EventType::enter && event.type != EventType::cross) return;
  const char* direction = event.type == EventType::cross ? name_of(event.direction) : "";
  const std::string today = local_day();
  const std::lock_guard lock(mutex_);
  Tally& tally = tallies_[{event.source, name_of(event.type), event.name, direction, event.label}];
  tally = {tally.total + 1, today, tally.day == today ? tally.on_day + 1 : 1};
  event.count = tally.total;
  unsaved_ = true;
  wake_.notify_one();
}

Json Counts::row_of(const Key& key, const Tally& tally) {
  const auto& [source, type, name, direction, label] = key;
  Json row;
  row["source"] = source;
  row["type"] = type;
  row["name"] = name;
  if (!direction.empty()) row["direction"] = direction;
  row["label"] = label;
  row["total"] = tally.total;
  return row;
}

Json Counts::report() const {
  const std::string today = local_day();
  Json rows = Json::array();
  const std::lock_guard lock(mutex_);
  for (const auto& [key, tally] : tallies_) {
    rows.push_back(row_of(key, tally));
    rows.back()["today"] = tally.day == today ? tally.on_day : 0;
  }
  return rows;
}

std::string Counts::serialise() const {
  Json file;
  file["version"] = kVersion;
  Json& rows = file["counts"] = Json::array();
  for (const auto& [key, tally] : tallies_) {
    rows.push_back(row_of(key, tally));
    rows.back()["day"] = tally.day;
    rows.back()["on_day"] = tally.on_day;
  }
  return file.dump(1, ' ', false, Json::error_handler_t::replace) + "\n";
}

void Counts::load() {
  try {
    const nlohmann::json file = nlohmann::json::parse(read_file(path_));
    if (const std::int64_t version = count_in(file, "version"); version > kVersion)
      throw InputError(
          fmt::format("{}: these counts are in format {}, from a later saccade; this one reads {}", path_,
                      version, kVersion));
    for (const nlohmann::json& row : file.at("counts")) {
      const auto text = [&](const char* key) { return row.at(key).get<std::string>(); };
      tallies_[{text("source"), text("type"), text("name"), row.value("direction", ""), text("label")}] = {
          count_in(row, "total"), text("day"), count_in(row, "on_day")};
    }
  } catch (const Error&) {
    throw;
  } catch (const std::exception& error) {
    tallies_.clear();
    const std::string aside = path_ + ".damaged";
    std::rename(path_.c_str(), aside.c_str());
    log::warn("{} is damaged ({}). It is now {}, and counts start from zero", path_, error.what(), aside);
  }
}

void Counts::keep_saved() {
  bool failing = false;
  std::unique_lock lock(mutex_);
  for (bool last = false; !last;) {
    wake_.wait(lock, [&] { return unsaved_ || stopping_; });
    last = stopping_;
    if (!std::exchange(unsaved_, false)) continue;
    const std::string text = serialise();
    lock.unlock();
    try {
      write_file(path_, text);
      failing = false;
    } catch (const Error& error) {
      if (!std::exchange(failing, true)) log::warn("counts are held in memory for now: {}", error.what());
    }
    lock.lock();
    unsaved_ = unsaved_ || failing;
    wake_.wait_for(lock, kRest, [&] { return stopping_; });
  }
}

}  // namespace saccade::rules
