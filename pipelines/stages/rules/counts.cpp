#include "pipelines/stages/rules/counts.h"

#include <fmt/core.h>

#include <algorithm>
#include <ctime>
#include <nlohmann/json.hpp>
#include <utility>

namespace saccade::rules {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kVersion = 1;

std::string local_day(std::time_t now) {
  std::tm parts{};
  localtime_r(&now, &parts);
  return fmt::format("{}-{:02}-{:02}", parts.tm_year + 1900, parts.tm_mon + 1, parts.tm_mday);
}

}  // namespace

Counts::Counts(std::string path, health::Alarms& alarms)
    : path_(std::move(path)), file_(path_, kVersion, alarms, [this](Json& file) { describe(file); }) {
  if (!file_.load("counts", [this](const nlohmann::json& file) { read(file); })) tallies_.clear();
  for (const auto& entry : tallies_) today_ = std::max(today_, entry.second.day);
  follow_clock();
}

/// A board with no battery starts in the past, and that is no new day. A clock that stays behind is believed
/// once it runs through a midnight, since it may be the earlier reading that was wrong.
void Counts::follow_clock() {
  constexpr std::time_t kLongestTick = 60;
  const std::time_t now = std::time(nullptr), before = std::exchange(last_reading_, now);
  const std::string day = local_day(now);
  if (day < today_ && now > before && now - before <= kLongestTick && day != local_day(before)) {
    for (auto& entry : tallies_) entry.second = {entry.second.total, day, 0};
    today_ = day;
  }
  today_ = std::max(today_, day);
}

void Counts::tick() {
  const std::lock_guard lock(mutex_);
  follow_clock();
}

std::int64_t Counts::crossings(const std::string& source, const std::string& line, Side direction) const {
  const Key first{source, name_of(EventType::cross), line, name_of(direction), ""};
  std::uint64_t total = 0;
  const std::lock_guard lock(mutex_);
  for (auto entry = tallies_.lower_bound(first); entry != tallies_.end(); ++entry) {
    Key unlabelled = entry->first;
    std::get<4>(unlabelled).clear();
    if (unlabelled != first) break;
    total = std::min(total + static_cast<std::uint64_t>(entry->second.total), kLargestCount);
  }
  return static_cast<std::int64_t>(total);
}

void Counts::add(Event& event) {
  if (event.type != EventType::enter && event.type != EventType::cross) return;
  const char* direction = event.type == EventType::cross ? name_of(event.direction) : "";
  const std::lock_guard lock(mutex_);
  follow_clock();
  Tally& tally = tallies_[{event.source, name_of(event.type), event.name, direction, event.label}];
  tally = {tally.total + 1, today_, tally.day == today_ ? tally.on_day + 1 : 1};
  event.count = tally.total;
  file_.changed();
}

std::map<Counts::Key, Counts::Tally> Counts::tallies() const {
  const std::lock_guard lock(mutex_);
  return tallies_;
}

void Counts::catch_up(const Key& key, std::int64_t total, std::time_t time) {
  const std::lock_guard lock(mutex_);
  Tally& tally = tallies_[key];
  if (total <= tally.total) return;
  const std::string day = std::max(tally.day, std::min(local_day(time), today_));
  tally = {total, day, (tally.day == day ? tally.on_day : 0) + total - tally.total};
  file_.changed();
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
  Json rows = Json::array();
  const std::lock_guard lock(mutex_);
  for (const auto& [key, tally] : tallies_) {
    rows.push_back(row_of(key, tally));
    rows.back()["today"] = tally.day == today_ ? tally.on_day : 0;
  }
  return rows;
}

void Counts::describe(Json& file) const {
  Json& rows = file["counts"] = Json::array();
  const std::lock_guard lock(mutex_);
  for (const auto& [key, tally] : tallies_) {
    rows.push_back(row_of(key, tally));
    rows.back()["day"] = tally.day;
    rows.back()["on_day"] = tally.on_day;
  }
}

void Counts::read(const nlohmann::json& file) {
  for (const nlohmann::json& row : file.at("counts")) {
    const auto text = [&](const char* key) { return row.at(key).get<std::string>(); };
    tallies_[{text("source"), text("type"), text("name"), row.value("direction", ""), text("label")}] = {
        count_in(row, "total"), text("day"), count_in(row, "on_day")};
  }
}

}  // namespace saccade::rules
