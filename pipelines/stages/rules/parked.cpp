#include "pipelines/stages/rules/parked.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <utility>

namespace saccade::rules {
namespace {

constexpr int kParkedVersion = 1;
constexpr std::chrono::minutes kStaleTimes{5};
constexpr double kLargestNumber = 1e9;

bool same_events(const Resident& a, const Resident& b) {
  return a.object.track_id == b.object.track_id &&
         std::equal(a.stays.begin(), a.stays.end(), b.stays.begin(), b.stays.end(),
                    [](const auto& x, const auto& y) { return x.zone == y.zone && x.dwelt == y.dwelt; });
}

nlohmann::ordered_json json_of(const std::string& camera, const Resident& resident) {
  const Detection& box = resident.object.box;
  nlohmann::ordered_json row = {
      {"source", camera},
      {"track_id", resident.object.track_id},
      {"class_id", box.class_id},
      {"label", resident.label},
      {"score", box.score},
      {"box", {box.x1, box.y1, box.x2, box.y2}},
      {"width", resident.width},
      {"height", resident.height},
      {"last_seen", std::max(0L, std::chrono::system_clock::to_time_t(resident.last_seen))},
      {"in_view", resident.in_view},
      {"still_for", resident.object.still_for},
      {"hidden_for", resident.object.hidden_for},
      {"zones", nlohmann::ordered_json::array()}};
  for (const Resident::Stay& stay : resident.stays)
    row["zones"].push_back({{"name", stay.zone}, {"seconds", stay.seconds}, {"dwelt", stay.dwelt}});
  return row;
}

template <class Number>
Number number_in(const nlohmann::json& value, double least, double most = kLargestNumber) {
  const auto number = value.get<double>();
  if (!(number >= least && number <= most)) throw std::range_error("a number is out of range");
  return static_cast<Number>(number);
}

Resident resident_in(const nlohmann::json& row) {
  const auto corner = [&](int i) { return number_in<float>(row.at("box").at(i), -kLargestNumber); };
  const auto seconds = [&](const char* key) { return number_in<double>(row.at(key), 0); };
  const Detection box{number_in<int>(row.at("class_id"), 0),
                      number_in<float>(row.at("score"), 0, 1),
                      corner(0),
                      corner(1),
                      corner(2),
                      corner(3)};
  if (box.x2 < box.x1 || box.y2 < box.y1) throw std::range_error("a box has a negative size");
  Resident resident{
      {count_in(row, "track_id"), box, seconds("still_for"), seconds("hidden_for")},
      number_in<int>(row.at("width"), 1),
      number_in<int>(row.at("height"), 1),
      row.at("label").get<std::string>(),
      std::chrono::system_clock::from_time_t(number_in<std::time_t>(row.at("last_seen"), 0, 9e9)),
      seconds("in_view")};
  for (const nlohmann::json& stay : row.at("zones"))
    resident.stays.push_back({stay.at("name").get<std::string>(), number_in<double>(stay.at("seconds"), 0),
                              stay.at("dwelt").get<bool>()});
  return resident;
}

}  // namespace

ParkedObjects::ParkedObjects(std::string path, health::Alarms& alarms)
    : file_(std::move(path), kParkedVersion, alarms, [this](nlohmann::ordered_json& file) {
        nlohmann::ordered_json& rows = file["parked"] = nlohmann::ordered_json::array();
        const std::lock_guard lock(mutex_);
        for (const auto& [camera, residents] : cameras_)
          for (const Resident& resident : residents) rows.push_back(json_of(camera, resident));
      }) {
  const bool whole = file_.load("parked objects", [this](const nlohmann::json& file) {
    for (const nlohmann::json& row : file.at("parked")) {
      std::vector<Resident>& residents = cameras_[row.at("source").get<std::string>()];
      const std::int64_t earlier = residents.empty() ? 0 : residents.back().object.track_id;
      if (residents.emplace_back(resident_in(row)).object.track_id <= earlier)
        throw std::range_error("the tracks are out of order");
    }
  });
  if (!whole) cameras_.clear();
}

std::vector<Resident> ParkedObjects::of(const std::string& camera) const {
  const std::lock_guard lock(mutex_);
  const auto found = cameras_.find(camera);
  return found == cameras_.end() ? std::vector<Resident>() : found->second;
}

void ParkedObjects::set(const std::string& camera, std::vector<Resident> residents, bool final) {
  const auto now = std::chrono::steady_clock::now();
  const std::lock_guard lock(mutex_);
  std::vector<Resident>& kept = cameras_[camera];
  const bool same = std::equal(kept.begin(), kept.end(), residents.begin(), residents.end(), same_events);
  kept = std::move(residents);
  if (same && (kept.empty() || (!final && now - last_change_ < kStaleTimes))) return;
  last_change_ = now;
  file_.changed();
}

void ParkedObjects::keep_only(const std::set<std::string>& cameras) {
  const std::lock_guard lock(mutex_);
  for (auto entry = cameras_.begin(); entry != cameras_.end();) {
    const bool stays = cameras.count(entry->first) != 0;
    if (!stays && !entry->second.empty()) file_.changed();
    entry = stays ? std::next(entry) : cameras_.erase(entry);
  }
}

}  // namespace saccade::rules
