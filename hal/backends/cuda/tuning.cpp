#include "hal/backends/cuda/tuning.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <limits>
#include <map>
#include <random>

#include "hal/lower/tuning_cache.h"

namespace saccade::hal::cuda {
namespace {

constexpr std::size_t kTimedChoices = 40;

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
  lower::TuningCache& cache = lower::tuning_cache();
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
