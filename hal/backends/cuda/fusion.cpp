#include "hal/backends/cuda/fusion.h"

#include <algorithm>
#include <limits>
#include <random>

#include "hal/backends/cuda/schedule.h"
#include "hal/backends/cuda/tail.h"
#include "hal/lower/gated_head.h"
#include "hal/lower/overlap.h"

namespace saccade::hal::cuda {
namespace {

/// Beyond these a block spends longer fetching weights than any fusion saves.
constexpr int kMostChainWeights = 160 << 10, kMostGatedWeights = 512 << 10;
/// In cycles: what the smallest kernel takes; and what a stage is seen to cost in a whole network beyond its
/// time alone, where the kernels that it replaces would have overlapped.
constexpr double kKernelLatency = 4000, kLostOverlap = 1000;
constexpr double kNever = std::numeric_limits<double>::max() / 1e6;

std::uint32_t all_units(const View& view) {
  const std::int64_t units = ceil_div(view.dims[1], std::int64_t{kUnit});
  return units >= 32 ? ~0U : (1U << units) - 1;
}

/// The units of `output` that `read` may touch.
std::uint32_t units_read(const View& output, const View& read) {
  if (!lower::may_overlap(output, read)) return 0;
  if (output.type != Type::i8) return all_units(output);
  std::uint32_t units = 0;
  const View bare{output.buffer, output.type, output.offset, output.dims, output.strides};
  for (std::int64_t first = 0; first < output.dims[1]; first += kUnit)
    if (lower::may_overlap(slice(bare, first, std::min<std::int64_t>(kUnit, output.dims[1] - first)), read))
      units |= 1U << first / kUnit;
  return units;
}

/// A layer's time in a kernel of its own.
double cycles_alone(const Conv& conv, const Planning& planning) {
  std::optional<Task> task = depthwise_task(conv, planning);
  if (!task) task = conv_task({conv, static_cast<int>(conv.input.dims[1])}, planning);
  return task ? task->cycles : kNever;
}

/// Whole networks are fastest when a chain is taken for this share of its time alone.
double share_in_network(const Chain& chain, int sm) {
  if (chain.multiply == Multiply::int8_wmma) return 1.1;
  return sm < 80 || sm >= 90 ? 1 : chain.has_dense_windows() ? 0.9 : 0.85;
}

/// The harness's random choices favour fusing, and come out differently for each seed.
double random_cycles(std::size_t seed) { return static_cast<double>(std::mt19937(seed)() % 100); }

double cycles_fused(const Chain& chain, const Task& task, const Planning& planning) {
  const unsigned shuffle = planning.options.shuffle;
  const std::size_t stages = chain.stages.size();
  if (shuffle != 0) return random_cycles(shuffle + stages);
  const int sm = planning.gpu().sm;
  return task.cycles * share_in_network(chain, sm) +
         kLostOverlap * static_cast<double>(stages) * flag(sm >= 90);
}

/// The kernel's gate has whole groups of filters.
Conv padded_gate(Conv gate) {
  const std::int64_t filters = gate.output.dims[1];
  const std::int64_t length = static_cast<std::int64_t>(gate.codes->size()) / filters;
  const std::int64_t group = filters <= 16 || (filters > 32 && filters <= 48) ? 16 : 32;
  gate.output.dims[1] = ceil_div(filters, group) * group;
  std::vector<std::int8_t> codes = *gate.codes;
  for (std::int64_t filter = filters; filter < gate.output.dims[1]; ++filter) {
    codes.insert(codes.end(), gate.codes->begin(), gate.codes->begin() + length);
    gate.multiplier.push_back(gate.multiplier[0]);
    gate.bias.push_back(gate.bias[0]);
  }
  gate.codes = std::make_shared<const std::vector<std::int8_t>>(std::move(codes));
  return gate;
}

struct GatedOffer {
  lower::GatedLevel level;
  Chain chain;
  double saving = 0;
};

std::optional<GatedOffer> offer_gate(const Program& program, lower::GatedLevel level, const View& live,
                                     const Planning& planning) {
  const Conv gate = padded_gate(level.gate);
  std::vector<const Conv*> convs{&gate};
  std::vector<std::uint32_t> stored{0};
  for (const lower::DeferredConv& deferred : level.deferred) {
    if (!is_chainable(deferred.conv, planning) ||
        (deferred.rest && !planning.is_dense_image(deferred.rest->output)))
      return std::nullopt;
    convs.push_back(&deferred.conv);
    stored.push_back(deferred.conv.output.type == Type::f32 ? 1 : 0);
  }
  const std::optional<Chain> chain = make_chain(convs, stored, true, planning);
  if (!chain || chain->weight_bytes() > kMostGatedWeights) return std::nullopt;
  std::optional<Task> task = chain_task(*chain, Gating{live, level.floor}, false, planning);
  if (!task) return std::nullopt;
  // The layers that could wait would otherwise run beside the gate's branch, which hides a kernel's latency
  // but not its work.
  const double side_by_side = planning.options.shuffle == 0 ? kKernelLatency : 0;
  double saving = side_by_side - cycles_fused(*chain, *task, planning);
  for (const lower::DeferredConv& deferred : level.deferred) {
    saving += cycles_alone(std::get<Conv>(program.operations[deferred.operation].op), planning);
    saving -= deferred.rest ? cycles_alone(*deferred.rest, planning) : side_by_side;
  }
  return GatedOffer{std::move(level), *chain, saving};
}

/// The depth that saves most, if any saves.
std::optional<GatedOffer> best_gate(const Program& program, std::size_t index, const View& live,
                                    const Planning& planning) {
  std::optional<GatedOffer> best;
  std::size_t deferred = 0;
  for (int depth = 1; depth < kMostStages; ++depth) {
    std::optional<lower::GatedLevel> level = lower::find_gated_level(program, index, depth);
    if (!level || level->deferred.size() == deferred) break;
    deferred = level->deferred.size();
    std::optional<GatedOffer> offer = offer_gate(program, *std::move(level), live, planning);
    if (offer && offer->saving > (best ? best->saving : 0)) best = std::move(offer);
  }
  return best;
}

class ChainFinder {
 public:
  ChainFinder(const Program& program, const Uses& uses, const Planning& planning)
      : program_(program), uses_(uses), planning_(planning) {}

  /// By dynamic programming over where the last chain of each prefix begins.
  std::vector<Fusion> cut(const std::vector<int>& run) const {
    struct Best {
      double saving = 0;
      std::optional<Fusion> last;
    };
    std::vector<Best> best(run.size() + 1);
    std::vector<double> alone(run.size());  // found when first needed, since it takes a search
    for (std::size_t end = 1; end <= run.size(); ++end) {
      best[end].saving = best[end - 1].saving;
      for (std::size_t length = 2; length <= std::min<std::size_t>(end, kMostStages); ++length) {
        const std::vector<int> operations(run.begin() + end - length, run.begin() + end);
        for (std::optional<Offer> offer : {offer_chain(operations), offer_tail(operations)}) {
          if (!offer) continue;
          double saving = best[end - length].saving - offer->cycles;
          for (std::size_t i = end - length; i < end; ++i) {
            if (alone[i] == 0) alone[i] = cycles_alone(conv_at(run[i]), planning_);
            saving += alone[i];
          }
          if (saving > best[end].saving) best[end] = {saving, std::move(offer->fusion)};
        }
      }
    }
    std::vector<Fusion> fusions;
    for (std::size_t end = run.size(); end > 0;) {
      const std::size_t length = best[end].last ? best[end].last->operations.size() : 1;
      if (best[end].last) fusions.push_back(*std::move(best[end].last));
      end -= length;
    }
    return fusions;
  }

 private:
  struct Offer {
    Fusion fusion;
    double cycles;
  };

  const Conv& conv_at(int index) const { return std::get<Conv>(program_.operations[index].op); }

  std::uint32_t stored_units(const View& output, const std::vector<int>& operations) const {
    if (program_.buffers[output.buffer].external) return all_units(output);
    std::uint32_t units = 0;
    for (const int reader : uses_.readers_of(output)) {
      if (std::count(operations.begin(), operations.end(), reader) != 0) continue;
      for (const View* view : inputs_of(program_.operations[reader])) units |= units_read(output, *view);
    }
    return units;
  }

  std::optional<Offer> offer_chain(const std::vector<int>& operations) const {
    std::vector<const Conv*> convs;
    std::size_t weights = 0;
    for (const int index : operations) weights += convs.emplace_back(&conv_at(index))->codes->size();
    if (weights > kMostChainWeights) return std::nullopt;
    std::vector<std::uint32_t> stored;
    for (const Conv* conv : convs) stored.push_back(stored_units(conv->output, operations));
    stored.back() = all_units(convs.back()->output);
    std::optional<Chain> chain = make_chain(convs, stored, false, planning_);
    const std::optional<Task> task =
        chain ? chain_task(*chain, std::nullopt, false, planning_) : std::nullopt;
    if (!task) return std::nullopt;
    // A branch that is held up could have had the multiprocessors that the chain leaves idle.
    const double lost_share = task->idle_share * delaying_share(operations);
    const double cycles = cycles_fused(*chain, *task, planning_) * (1 + lost_share);
    return Offer{{operations, *std::move(chain)}, cycles};
  }

  std::optional<Offer> offer_tail(const std::vector<int>& operations) const {
    const Conv &first = conv_at(operations[0]), &tail = conv_at(operations[1]);
    if (operations.size() != 2 || !can_be_tail(tail, first)) return std::nullopt;
    FusedConv fused{first, static_cast<int>(first.input.dims[1])};
    fused.tail = tail;
    fused.only_tail_stored = stored_units(first.output, operations) == 0;
    const std::optional<Task> task = conv_task(fused, planning_);
    if (!task) return std::nullopt;
    const unsigned shuffle = planning_.options.shuffle;
    const double cycles = shuffle != 0 ? random_cycles(shuffle) : task->cycles;
    return Offer{{operations, {}, std::nullopt, std::move(fused)}, cycles};
  }

  /// The share of a chain's stages that hold up the longest path, which needs only those before them.
  double delaying_share(const std::vector<int>& operations) const {
    std::vector<bool> waits_anyway;  // found when first needed
    for (std::size_t i = 0; i + 1 < operations.size(); ++i)
      for (const int reader : uses_.readers_after(operations[i])) {
        if (std::count(operations.begin(), operations.end(), reader) != 0) continue;
        if (waits_anyway.empty()) waits_anyway = uses_.dependants_of(operations.back());
        if (!waits_anyway[reader] && lies_on_longest_path(reader))
          return 1 - static_cast<double>(i + 1) / static_cast<double>(operations.size());
      }
    return 0;
  }

  bool lies_on_longest_path(int operation) const {
    Schedule order;
    order.after.resize(program_.operations.size());
    for (int index = 0; index < static_cast<int>(order.after.size()); ++index)
      for (const int reader : uses_.readers_after(index))
        if (reader > index) order.after[reader].push_back(index);  // a gated head's parts come last
    return order.longest_path()[operation];
  }

  const Program& program_;
  const Uses& uses_;
  const Planning& planning_;
};

}  // namespace

GatedHead gate_head(Program& program, std::vector<int>& origins, Planning& planning) {
  const Program whole = program;
  const auto& detect = std::get<Detect>(whole.operations.back().op);
  GatedHead head;
  head.live.resize(detect.levels.size());
  for (std::size_t index = 0; index < detect.levels.size(); ++index) {
    const std::int64_t cells = detect.levels[index].boxes.dims[0] * detect.levels[index].boxes.dims[1];
    const View live{static_cast<int>(planning.buffers.size()), Type::i8, 0, {cells}, {1}};
    std::optional<GatedOffer> offer = best_gate(whole, index, live, planning);
    const auto is_split = [&](const lower::DeferredConv& deferred) {
      return std::count(origins.begin(), origins.end(), deferred.operation) > 1;
    };
    if (!offer || std::any_of(offer->level.deferred.begin(), offer->level.deferred.end(), is_split)) continue;
    planning.buffers.emplace_back().bytes = cells;
    head.live[index] = live;
    Fusion& fusion =
        head.fusions.emplace_back(Fusion{{}, std::move(offer->chain), Gating{live, offer->level.floor}});
    for (const lower::DeferredConv& deferred : offer->level.deferred) {
      fusion.operations.push_back(deferred.rest ? static_cast<int>(program.operations.size())
                                                : deferred.operation);
      if (!deferred.rest) continue;
      program.operations[deferred.operation].op = *deferred.rest;
      program.operations.push_back({whole.operations[deferred.operation].name, deferred.conv});
      origins.push_back(deferred.operation);
    }
  }
  return head;
}

std::vector<Fusion> find_chains(const Program& program, const Uses& uses, const std::vector<int>& run,
                                const Planning& planning) {
  return ChainFinder(program, uses, planning).cut(run);
}

}  // namespace saccade::hal::cuda
