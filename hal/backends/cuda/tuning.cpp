#include "hal/backends/cuda/tuning.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <limits>
#include <map>
#include <mutex>
#include <random>

#include "base/log.h"

namespace saccade::hal::cuda {
namespace {

constexpr std::size_t kTimedChoices = 40;

/// The winners of earlier tuning, as lines of "GPU and shape<tab>tiling". It is only ever a preference among
/// the tilings that fit, so a stale or damaged line does no harm.
class Cache {
 public:
  Cache() {
    const char* cache = std::getenv("XDG_CACHE_HOME");
    const char* home = std::getenv("HOME");
    if (cache == nullptr && home == nullptr) return;
    path_ = (cache != nullptr ? std::string(cache) : std::string(home) + "/.cache") + "/saccade/tuning.txt";
    std::ifstream file(path_);
    for (std::string key, name; std::getline(file, key, '\t') && std::getline(file, name);)
      winners_[key] = name;
  }

  std::string find(const std::string& key, bool from_this_run) {
    const std::lock_guard<std::mutex> lock(mutex_);
    const auto& winners = from_this_run ? fresh_ : winners_;
    const auto found = winners.find(key);
    return found == winners.end() ? "" : found->second;
  }

  void store(const std::string& key, const std::string& name) {
    const std::lock_guard<std::mutex> lock(mutex_);
    winners_[key] = fresh_[key] = name;
    std::error_code ignored;
    std::filesystem::create_directories(std::filesystem::path(path_).parent_path(), ignored);
    if (!(std::ofstream(path_, std::ios::app) << key << '\t' << name << std::endl) && fresh_.size() == 1)
      log::warn("the tuning cache '{}' cannot be written, so these results will not be kept", path_);
  }

 private:
  std::mutex mutex_;
  std::string path_;
  std::map<std::string, std::string> winners_, fresh_;
};

/// Times the choices that the cost model likes best. With SACCADE_TUNE_LOG it times more, and adds a line for
/// each to that file, to fit the model to.
std::size_t fastest(const Choices& choices) {
  std::multimap<double, std::size_t> ranked, timed;
  for (std::size_t i = 0; i < choices.count; ++i) ranked.emplace(choices.cost(i, nullptr).cycles(), i);
  const char* log_path = std::getenv("SACCADE_TUNE_LOG");
  std::ofstream record;
  if (log_path != nullptr) record.open(log_path, std::ios::app);
  const std::size_t most = (log_path != nullptr ? 2 : 1) * kTimedChoices;
  for (const auto& [cycles, index] : ranked) {
    if (timed.size() == most || cycles > 2 * ranked.begin()->first) break;
    const double ms = choices.time(index);
    timed.emplace(ms, index);
    std::string terms;
    choices.cost(index, &terms);
    record << fmt::format("{}\t{}\t{:.5f}\t{}\n", choices.key, choices.name(index), ms, terms);
  }
  return timed.begin()->second;
}

}  // namespace

std::size_t choose(const Choices& choices, const Gpu& gpu, const CompileOptions& options) {
  static Cache cache;
  if (options.shuffle != 0) return std::mt19937(options.shuffle + choices.count)() % choices.count;

  const std::string key = fmt::format("{} sm{} x{} {}", gpu.name, gpu.sm, gpu.multiprocessors, choices.key);
  const bool tune = options.tune && choices.time;
  std::string name = cache.find(key, tune);
  if (name.empty() && tune) {
    name = choices.name(fastest(choices));
    cache.store(key, name);
  }
  std::pair<double, std::size_t> best{std::numeric_limits<double>::max(), 0};
  for (std::size_t i = 0; i < choices.count; ++i) {
    if (!name.empty() && choices.name(i) == name) return i;
    best = std::min(best, {choices.cost(i, nullptr).cycles(), i});
  }
  return best.second;
}

}  // namespace saccade::hal::cuda
