#include "hal/backends/cpu/gated_head.h"

#include <algorithm>
#include <utility>

#include "hal/backends/cpu/operand.h"
#include "hal/backends/cpu/plan.h"
#include "hal/lower/gated_head.h"
#include "hal/lower/overlap.h"

namespace saccade::hal::cpu {
namespace {

/// The longest branch in common use is YOLOX's, of five layers.
constexpr int kDeferredDepth = 8;

using SharedMask = std::shared_ptr<host::PixelMask>;

SharedMask mask_for(const View& image) { return std::make_shared<host::PixelMask>(pixel_count(image)); }

/// A deferred layer that reads another's output.
struct Dependency {
  SharedMask reader, writer;
  Window window;
  std::int64_t reader_width, writer_width, writer_height;

  /// Marks every pixel in the windows of the reader's.
  void propagate() const {
    const auto end = reader->end();
    for (auto at = std::find(reader->begin(), end, 1); at != end; at = std::find(at + 1, end, 1)) {
      const std::int64_t pixel = at - reader->begin();
      for (std::int64_t row = 0; row < window.height; ++row) {
        const std::int64_t y = pixel / reader_width - window.pad_top + row * window.dilation_y;
        for (std::int64_t column = 0; column < window.width; ++column) {
          const std::int64_t x = pixel % reader_width - window.pad_left + column * window.dilation_x;
          if (y >= 0 && y < writer_height && x >= 0 && x < writer_width) (*writer)[y * writer_width + x] = 1;
        }
      }
    }
  }
};

struct LevelMasks {
  SharedMask live;
  std::vector<SharedMask> needed;        ///< For each deferred layer. A last layer's is `live` itself.
  std::vector<Dependency> dependencies;  ///< The latest reader first.

  explicit LevelMasks(const lower::GatedLevel& level) : live(mask_for(level.gate.output)) {
    for (const lower::DeferredConv& layer : level.deferred)
      needed.push_back(layer.conv.output.type == Type::f32 ? live : mask_for(layer.conv.output));
    for (std::size_t reader = needed.size(); reader-- > 0;) {
      const Conv& conv = level.deferred[reader].conv;
      for (std::size_t writer = 0; writer < reader; ++writer)
        if (lower::may_overlap(level.deferred[writer].conv.output, conv.input))
          dependencies.push_back({needed[reader], needed[writer], conv.window, conv.output.dims[3],
                                  conv.input.dims[3], conv.input.dims[2]});
    }
  }

  /// Once `live` is set.
  void propagate() const {
    for (const Dependency& dependency : dependencies)
      std::fill(dependency.writer->begin(), dependency.writer->end(), 0);
    for (const Dependency& dependency : dependencies) dependency.propagate();
  }
};

/// The gate's convolution, and then the masks.
host::Planner gate_planner(const LevelMasks& masks, float floor, const Kernels& kernels) {
  return [=, any_above = kernels.any_above](const Operation& operation, const host::Context& context) {
    const View& output = std::get<Conv>(operation.op).output;
    host::Launch launch = plan_fast(operation, context);
    launch.variant += "_gate";
    launch.run = [=, &pool = context.pool, convolve = launch.run,
                  numbers = pixel_matrix(output, context.memory),
                  count = static_cast<int>(output.dims[1])](host::Sample& sample) {
      constexpr std::int64_t kGrain = 512;
      convolve(sample);
      const Matrix cells = numbers.at(sample.index);
      host::PixelMask& live = *masks.live;
      pool.run_ranges(
          static_cast<std::int64_t>(live.size()), kGrain,
          [&](std::int64_t begin, std::int64_t end, int /*thread*/) {
            for (std::int64_t cell = begin; cell < end; ++cell)
              live[cell] =
                  any_above(reinterpret_cast<const float*>(cells.data + cell * cells.row), count, floor) ? 1
                                                                                                         : 0;
          });
      masks.propagate();
    };
    return launch;
  };
}

host::Planner deferred_planner(const SharedMask& needed) {
  return [needed](const Operation& operation, const host::Context& context) {
    host::Launch launch = plan_fast(operation, {context.memory, context.pool, context.shuffle, needed});
    launch.variant += "_gated";
    return launch;
  };
}

/// The gate is some filters of one last layer. Where it is all of them, that layer need not run twice.
bool is_whole_gate(const Conv& layer, const Conv& gate) {
  return layer.input.buffer == gate.input.buffer && layer.input.offset == gate.input.offset &&
         layer.output.type == Type::f32 && layer.output.dims == gate.output.dims &&
         *layer.codes == *gate.codes && layer.bias == gate.bias && layer.multiplier == gate.multiplier;
}

/// Puts the gate, and then every deferred layer, where the last of those stood. Returns the live cells.
SharedMask defer(const lower::GatedLevel& level, host::Lowered& lowered, const Kernels& kernels) {
  const std::vector<Operation> operations = std::exchange(lowered.program.operations, {});
  const std::vector<host::Lowered::Stage> stages = std::exchange(lowered.stages, {});
  const auto add = [&](int index, const Conv& conv, host::Planner planner) {
    lowered.program.operations.push_back({operations[index].name, conv});
    lowered.stages.push_back({stages[index].origin, std::move(planner)});
  };
  const auto keep = [&](int begin, int end) {
    lowered.program.operations.insert(lowered.program.operations.end(), operations.begin() + begin,
                                      operations.begin() + end);
    lowered.stages.insert(lowered.stages.end(), stages.begin() + begin, stages.begin() + end);
  };

  int next = 0;
  for (const lower::DeferredConv& layer : level.deferred) {
    keep(next, layer.operation);
    if (layer.rest) add(layer.operation, *layer.rest, plan_fast);
    next = layer.operation + 1;
  }

  const LevelMasks masks(level);
  const host::Planner gate = gate_planner(masks, level.floor, kernels);
  const auto whole =
      std::find_if(level.deferred.begin(), level.deferred.end(),
                   [&](const lower::DeferredConv& layer) { return is_whole_gate(layer.conv, level.gate); });
  if (whole != level.deferred.end()) {
    add(whole->operation, whole->conv, gate);
  } else {
    Conv part = level.gate;
    part.output =
        add_image(lowered.program, Type::f32, part.output.dims[1], part.output.dims[2], part.output.dims[3]);
    add(level.deferred.back().operation, part, gate);
  }
  for (auto layer = level.deferred.begin(); layer != level.deferred.end(); ++layer)
    if (layer != whole)
      add(layer->operation, layer->conv, deferred_planner(masks.needed[layer - level.deferred.begin()]));
  keep(next, static_cast<int>(operations.size()));
  return masks.live;
}

}  // namespace

void gate_head(host::Lowered& lowered, const Kernels& kernels) {
  const std::vector<Operation>& operations = lowered.program.operations;
  if (operations.empty() || !std::holds_alternative<Detect>(operations.back().op)) return;
  LiveCells live(std::get<Detect>(operations.back().op).levels.size());
  for (std::size_t i = 0; i < live.size(); ++i)
    if (const auto level = lower::find_gated_level(lowered.program, i, kDeferredDepth, true))
      live[i] = defer(*level, lowered, kernels);
  lowered.stages.back().planner = [=](const Operation& operation, const host::Context& context) {
    return plan_detect(std::get<Detect>(operation.op), live, kernels, context);
  };
}

}  // namespace saccade::hal::cpu
