// A chain's packed weights, and its launch.
#include <algorithm>
#include <cstring>

#include "hal/backends/cuda/chain.h"
#include "hal/backends/cuda/epilogue.h"
#include "hal/backends/cuda/timing.h"
#include "hal/backends/cuda/tuning.h"

namespace saccade::hal::cuda {
namespace {

constexpr int kStepWords = 2 * kUnit / 4, kLineBytes = 128;

/// The four input channels that one word of a sum multiplies, and their place in the window.
struct Term {
  int row = 0, column = 0, channel = 0;
  bool counts = false;  ///< Otherwise it only fills a step, and has weights of 0.
};

/// Narrow pixels go in pairs, one above the other. With an odd number of rows, the last but one comes twice.
Term narrow_term(const Window& w, int word) {
  const int band = word / 2 / w.width, top = std::min(2 * band, w.height - 2), row = top + word % 2;
  return {row, word / 2 % w.width, 0, row >= 2 * band};
}

/// A sum runs through the window, and within each tap through the channels; a depthwise one has its group's.
Term term_of(const Chain::Stage& stage, int word) {
  const Conv& conv = stage.conv;
  const Window& w = conv.window;
  if (conv.input.strides[3] < kUnit) return narrow_term(w, word);
  const int channels = stage.depthwise ? kUnit : static_cast<int>(conv.input.dims[1]);
  const int tap_words = ceil_div(channels, kUnit) * kUnit / 4, tap = word / tap_words;
  return tap < w.height * w.width ? Term{tap / w.width, tap % w.width, word % tap_words * 4, true} : Term{};
}

std::vector<TapOffset> pack_offsets(const Chain& chain, const Chain::Stage& stage) {
  const Chain::Map& input = chain.maps[stage.input];
  const int pitch = input.pitch(), entry_words = input.narrow() ? 2 : kUnit / 4;
  std::vector<TapOffset> offsets(static_cast<std::size_t>(stage.steps + kSpareSteps) * kStepEntries);
  for (int word = 0; word < stage.steps * kStepWords; word += entry_words) {
    const Term term = term_of(stage, word);
    offsets[word / kStepWords * kStepEntries + word % kStepWords / entry_words] = {
        term.row, term.column * pitch + term.channel};
  }
  return offsets;
}

/// Writes a filter's weights for a word's four channels, or as many as it has.
void copy_word(const Chain::Stage& stage, int filter, Term term, char* to) {
  const Conv& conv = stage.conv;
  const Window& w = conv.window;
  if (!term.counts) return;
  const std::size_t at = (static_cast<std::size_t>(filter) * w.height + term.row) * w.width + term.column;
  const auto inputs = static_cast<int>(conv.input.dims[1]);
  if (stage.depthwise && filter % kUnit / 4 * 4 == term.channel)
    to[filter % 4] = static_cast<char>((*conv.codes)[at]);
  if (!stage.depthwise && term.channel < inputs)
    std::memcpy(to, conv.codes->data() + at * inputs + term.channel, std::min(4, inputs - term.channel));
}

std::vector<char> pack_weights(const Chain& chain, const Chain::Stage& stage, const std::vector<int>& order) {
  const int width = stage.group_width(), step_bytes = width * 2 * kUnit;
  // Of narrow pixels, a lane loads two neighbouring words of a step; otherwise one of each unit.
  const bool pairs = chain.maps[stage.input].narrow();
  std::vector<char> packed(stage.weight_bytes() + step_bytes);
  for (int word = 0; word < stage.steps * kStepWords; ++word) {
    const Term term = term_of(stage, word);
    const int quad = pairs ? word / 2 % 4 : word % 4, half = pairs ? word % 2 : word / 4 % 2;
    for (int slot = 0; slot < stage.groups * width; ++slot) {
      const int group = slot / width, column = slot % width;
      const int filter = group * width + order[place_of_column(column, width)];
      const int at = (group * stage.steps + word / kStepWords) * step_bytes + lane_byte(column, half, quad);
      if (filter < stage.conv.output.dims[1]) copy_word(stage, filter, term, &packed[at]);
    }
  }
  return packed;
}

/// A chain's constants in one block, and where each part begins.
struct Constants {
  struct StageParts {
    int offsets, weights, numbers, end;
  };
  std::vector<char> bytes;
  std::vector<int> paddings;
  std::vector<StageParts> stages;

  Constants(const Chain& chain, const Gpu& gpu) {
    for (const Chain::Map& map : chain.maps) paddings.push_back(append(map.padding));
    for (const Chain::Stage& stage : chain.stages) {
      const std::vector<int> order = thread_order(4, stage.group_width() / 4, stage.conv.output.type);
      const bool offset_sums =
          stage.resident() && stage.conv.output.type == Type::i8 && chain.kind() != FusedKind::any;
      stages.push_back({append(pack_offsets(chain, stage)), append(pack_weights(chain, stage, order)),
                        append(epilogue_numbers({stage.conv}, order, gpu, offset_sums)),
                        static_cast<int>(bytes.size())});
    }
  }

  template <class T>
  int append(const std::vector<T>& values) {
    const int at = static_cast<int>(bytes.size()), size = static_cast<int>(values.size() * sizeof(T));
    bytes.resize(at + ceil_div(size, kLineBytes) * kLineBytes);
    std::memcpy(&bytes[at], values.data(), size);
    return at;
  }
};

/// All the parameters that do not depend on the tile.
FusedParams bind_chain(const Chain& chain, const Constants& constants, const char* base, const Gpu& gpu,
                       DeviceMemory& memory) {
  FusedParams p{};
  p.load_count = static_cast<int>(chain.loads.size());
  p.stage_count = static_cast<int>(chain.stages.size());
  p.constants = base;
  p.bytes = constants.stages.back().end;
  p.early_bytes = chain.gated ? constants.stages[0].end : p.bytes;
  p.first_blocks = gpu.multiprocessors;
  for (int i = 0; i < p.load_count; ++i) {
    const Chain::Load& load = chain.loads[i];
    p.loads[i].from = memory.pixels(chain.view_of(load));
    p.loads[i].from.stride = std::max(p.loads[i].from.stride, kUnit);
    p.loads[i].padding = base + constants.paddings[load.map] + std::ptrdiff_t{load.first_unit} * kUnit;
  }
  for (int i = 0; i < p.stage_count; ++i) {
    const Chain::Stage& stage = chain.stages[i];
    FusedStage& s = p.stages[i];
    s.groups = make_divisor(stage.groups);
    s.thin = stage.thin;
    s.padded = stage.padded;
    s.narrow = chain.maps[stage.input].narrow();
    s.paired = !stage.depthwise && ceil_div(stage.conv.input.dims[1], std::int64_t{kUnit}) % 2 == 0;
    s.group_bytes = stage.depthwise ? kUnit : 0;
    s.steps = stage.steps;
    s.offsets = reinterpret_cast<const TapOffset*>(base + constants.stages[i].offsets);
    s.weights = base + constants.stages[i].weights;
    if (stage.output >= 0) s.padding = base + constants.paddings[stage.output] + stage.conv.output.offset;
    s.stored_units = stage.stored_units;
    s.epilogue = describe_epilogue({stage.conv}, gpu);
    s.epilogue.numbers = reinterpret_cast<const float*>(base + constants.stages[i].numbers);
    if (stage.stored_units != 0) s.epilogue.output = memory.pixels(stage.conv.output);
  }
  return p;
}

Launch launch_of(const Chain& chain, const ChainTile& tile, int samples, FusedParams params) {
  lay_out(chain, tile, params);
  return make_launch(fused_kernel(chain.multiply, chain.kind()), chain.grid(tile, samples), tile.threads,
                     params, tile.shared);
}

/// The runs of a stage's channels that go to global memory.
std::vector<View> stored_views(const Chain::Stage& stage) {
  const View& output = stage.conv.output;
  if (output.type != Type::i8) return stage.stored_units != 0 ? std::vector{output} : std::vector<View>();
  std::vector<View> views;
  for (std::int64_t first = 0; first < output.dims[1]; first += kUnit) {
    std::int64_t end = first;
    while (end < output.dims[1] && (stage.stored_units >> end / kUnit & 1) != 0) end += kUnit;
    if (end > first) views.push_back(slice(output, first, std::min(end, output.dims[1]) - first));
    first = end;
  }
  return views;
}

/// A chain bound to memory of its own, to be timed.
class ChainRehearsal {
 public:
  ChainRehearsal(const Chain& chain, const Task& task, const Planning& planning)
      : memory_(planning.buffers, arena_for(task, planning), 1, 0, stream_.get()) {
    const Constants constants(chain, planning.gpu());
    params = bind_chain(chain, constants, memory_.place(constants.bytes), planning.gpu(), memory_);
  }

  cudaStream_t stream() const { return stream_.get(); }
  FusedParams params{};

 private:
  static lower::Arena arena_for(const Task& task, const Planning& planning) {
    std::vector<lower::Block> blocks(planning.buffers.size());
    for (const std::vector<View>* views : {&task.reads, &task.writes})
      for (const View& view : *views)
        blocks[view.buffer].bytes =
            lower::sample_stride(planning.buffers[view.buffer]) * planning.options.batch;
    return lower::plan_arena(blocks);
  }

  Stream stream_ = make_stream();
  DeviceMemory memory_;
};

Choices choices_of(const Chain& chain, const std::vector<ChainTile>& tiles, int samples, const Gpu& gpu) {
  return {chain.key(samples), tiles.size(), [&](std::size_t i) { return tiles[i].name(); },
          [&, samples](std::size_t i, std::string* terms) {
            return chain_cost(chain, tiles[i], samples, gpu, terms);
          }};
}

}  // namespace

std::optional<Task> chain_task(const Chain& chain, const std::optional<Gating>& gating, bool backwards,
                               const Planning& planning) {
  const Gpu& gpu = planning.gpu();
  const CompileOptions& options = planning.options;
  const std::vector<ChainTile> tiles = chain_tiles(chain, gpu);
  if (tiles.empty()) return std::nullopt;
  Task task;
  for (const Chain::Load& load : chain.loads) task.reads.push_back(chain.view_of(load));
  for (const Chain::Stage& stage : chain.stages)
    for (View& view : stored_views(stage)) task.writes.push_back(std::move(view));
  if (gating) task.writes.push_back(gating->live);

  Choices choices = choices_of(chain, tiles, options.batch, gpu);
  std::optional<ChainRehearsal> rehearsal;
  if (!gating)  // a gated chain's time depends on the scene
    choices.time = [&](std::size_t i) {
      if (!rehearsal) rehearsal.emplace(chain, task, planning);
      return time_repeated(launch_of(chain, tiles[i], options.batch, rehearsal->params), gpu,
                           rehearsal->stream());
    };
  const ChainTile full = tiles[choose(choices, gpu, options)];
  task.cycles = chain_cost(chain, full, options.batch, gpu).cycles();
  const dim3 grid = chain.grid(full, options.batch);
  const double blocks = static_cast<double>(grid.x) * grid.y * grid.z;
  task.idle_share = std::max(0.0, 1 - blocks / (gpu.multiprocessors * full.blocks_at_once));
  task.step.kernel = (gating ? "gated_" : "") + full.name();
  task.step.instruction = instruction_of(chain.multiply).name;
  task.block = {full.threads, full.shared};
  task.multiply = chain.multiply;
  for (const Chain::Stage& stage : chain.stages)
    task.constant_bytes +=
        stage.weight_bytes() + (stage.steps + kSpareSteps) * kStepEntries * int{sizeof(TapOffset)} +
        stage.group_width() * (2 * kUnit + stage.groups * Epilogue::kRows * 4) + 4 * kLineBytes;

  const auto uploaded = std::make_shared<const char*>();
  task.bind = [=](DeviceMemory& memory) -> Launcher {
    const Constants constants(chain, gpu);
    FusedParams params = bind_chain(
        chain, constants, memory.place_once(*uploaded, [&] { return constants.bytes; }), gpu, memory);
    params.backwards = backwards;
    if (gating) {
      params.live = static_cast<std::uint8_t*>(memory.address(gating->live.buffer));
      params.floor = gating->floor;
    }
    return [=](const Run& run) -> std::vector<Launch> {
      const ChainTile& tile = run.samples == options.batch
                                  ? full
                                  : tiles[choose(choices_of(chain, tiles, run.samples, gpu), gpu, options)];
      FusedParams own = params;
      own.ahead = run.ahead;
      return {launch_of(chain, tile, run.samples, own)};
    };
  };
  return task;
}

}  // namespace saccade::hal::cuda
