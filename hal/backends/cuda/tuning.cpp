#include "hal/backends/cuda/tuning.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <mutex>
#include <random>

#include "base/log.h"
#include "hal/backends/cuda/cost.h"
#include "hal/backends/cuda/timing.h"

namespace saccade::hal::cuda {
namespace {

constexpr std::size_t kTimedTilings = 40;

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

/// Memory of a layer's sizes. It holds noise, since zeros draw less power and so run faster.
class Rehearsal {
 public:
  explicit Rehearsal(const ConvShape& shape) : shape_(shape) {
    input_stride_ = shape.narrow ? 4 * instruction_of(shape.multiply).element_bytes
                                 : ceil_div(shape.channel_bytes, kUnit) * kUnit;
    output_stride_ = ceil_div(shape.channels * size_of(shape.type), kUnit) * kUnit;
    const std::int64_t channels = shape.channels + 128;
    const std::int64_t output =
        std::int64_t{shape.samples} * shape.output_height * shape.output_width * output_stride_;
    input_ = noise(std::int64_t{shape.samples} * shape.height * shape.width * input_stride_);
    weights_ = noise(channels * std::max(shape.sum_units() * kUnit, Epilogue::kRows * 4) +
                     shape.channel_bytes + kMostChunkUnits * kUnit);
    output_ = allocate_device(output);
    if (shape.residual) residual_ = noise(output);
  }

  double time(Tiling tiling, const Gpu& gpu) {
    ConvParams& p = tiling.params;
    p.input = input_.get(), p.input_units = ceil_div(input_stride_, kUnit);
    p.weights = p.padding = weights_.get();
    p.epilogue.output = {output_.get(), output_stride_};
    p.epilogue.residual = {residual_.get(), output_stride_};
    p.epilogue.type = shape_.type, p.epilogue.channels = shape_.channels;
    p.epilogue.activation = {shape_.activation, 0.1F, 6};
    p.epilogue.numbers = reinterpret_cast<const float*>(weights_.get());
    return time_repeated(tiling.launch(), gpu, stream_.get());
  }

 private:
  DeviceBytes noise(std::int64_t bytes) {
    static const std::vector<std::uint32_t> seed = [] {
      std::vector<std::uint32_t> words(1 << 14);
      std::generate(words.begin(), words.end(), std::mt19937(1));
      for (std::uint32_t& word : words) word &= 0xBFFFBFFFU;  // finite as FP16 and as FP32
      return words;
    }();
    DeviceBytes memory = allocate_device(bytes);
    std::int64_t filled = std::min<std::int64_t>(bytes, 4 * static_cast<std::int64_t>(seed.size()));
    copy_now(memory.get(), seed.data(), filled, stream_.get());
    for (; filled < bytes; filled *= 2)
      copy_now(memory.get() + filled, memory.get(), std::min(filled, bytes - filled), stream_.get());
    return memory;
  }

  ConvShape shape_;
  Stream stream_ = make_stream();
  int input_stride_, output_stride_;
  DeviceBytes input_, weights_, output_, residual_;
};

/// Times the tilings that the cost model likes best. With SACCADE_TUNE_LOG it times more, and adds a
/// line for each to that file, to fit the model to.
std::string fastest(const ConvShape& shape, const std::vector<Tiling>& all, const Gpu& gpu) {
  std::multimap<double, const Tiling*> ranked;
  for (const Tiling& tiling : all) ranked.emplace(estimate(shape, tiling, gpu), &tiling);
  const char* log_path = std::getenv("SACCADE_TUNE_LOG");
  std::ofstream record;
  if (log_path != nullptr) record.open(log_path, std::ios::app);
  Rehearsal rehearsal(shape);
  std::map<double, std::string> timed;
  for (const auto& [cycles, tiling] : ranked) {
    if (timed.size() == (log_path != nullptr ? 3 : 1) * kTimedTilings || cycles > 2 * ranked.begin()->first)
      break;
    const double ms = rehearsal.time(*tiling, gpu);
    timed.emplace(ms, tiling->name());
    record << fmt::format("{}\t{}\t{:.5f}\t", shape.key(), tiling->name(), ms);
    for (const CostTerm& term : cost_terms(shape, *tiling, gpu))
      record << fmt::format("{}:{:.4g} ", static_cast<int>(term.resource), term.count);
    record << '\n';
  }
  return timed.begin()->second;
}

}  // namespace

std::optional<Tiling> choose_tiling(const ConvShape& shape, const Gpu& gpu, const CompileOptions& options,
                                    int n_tiles) {
  static Cache cache;
  const std::vector<Tiling> all = tilings(shape, gpu, n_tiles);
  if (all.empty()) return std::nullopt;
  if (options.shuffle != 0) return all[std::mt19937(options.shuffle + shape.channels)() % all.size()];

  const std::string key = fmt::format("{} sm{} x{} {}", gpu.name, gpu.sm, gpu.multiprocessors, shape.key());
  const bool tune = options.tune && n_tiles == 0;
  std::string name = cache.find(key, tune);
  if (name.empty() && tune) cache.store(key, name = fastest(shape, all, gpu));
  const Tiling* best = nullptr;
  double least = 0;
  for (const Tiling& tiling : all) {
    if (!name.empty() && tiling.name() == name) return tiling;
    const double cycles = estimate(shape, tiling, gpu);
    if (best == nullptr || cycles < least) best = &tiling, least = cycles;
  }
  return *best;
}

}  // namespace saccade::hal::cuda
