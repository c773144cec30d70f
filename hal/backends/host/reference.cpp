// The `reference` backend: every operation as a plain loop over its portable kernel.
#include <limits>

#include "hal/backends/host/detection.h"
#include "hal/backends/host/launch.h"
#include "hal/frames/layout.h"

namespace saccade::hal::host {
namespace {

using Run = std::function<void(Sample&)>;

/// Fewer elements than this are not worth another thread.
constexpr std::int64_t kGrain = 256;

Run plain_preprocess(const Preprocess& op, const Context& context) {
  const int height = static_cast<int>(op.output.dims[2]), width = static_cast<int>(op.output.dims[3]);
  return [&pool = context.pool, output = bind_tensor(op.output, context.memory),
          normalise = frames::make_normaliser(op), fit = op.fit, height, width](Sample& sample) {
    const Source source =
        frames::make_source(*sample.slot, frames::place(sample.slot->region, width, height, fit));
    const int size = size_of(output.type);
    pool.run(height, [&](std::int64_t y, int /*thread*/) {
      for (int x = 0; x < width; ++x) {
        const std::int64_t pixel = (y * width + x) * 4;
        float values[3];
        normalise(sample_pixel(source, x, static_cast<int>(y), normalise.fill), values);
        memset(output.elements<char>(sample.index) + pixel * size, 0, std::size_t{4} * size);
        for (int c = 0; c < normalise.channels; ++c)
          output.store(sample.index, {pixel + c, c * output.steps.along[1].channel}, values[c]);
      }
    });
  };
}

Run plain_detect(const Detect& op, const Context& context) {
  return [detection = HostDetection(op, context.memory, true)](Sample& sample) mutable {
    for (const Level& level : detection.levels())
      for (int anchor = 0; anchor < level.anchors(); ++anchor)
        detection.consider(level, sample.index, anchor, std::numeric_limits<float>::quiet_NaN());
    sample.result = detection.finish(sample.index);
  };
}

template <class Kernel>
Run plain_loop(const Kernel& kernel, std::int64_t count, ThreadPool& pool) {
  return [&pool, kernel, count](Sample& sample) {
    pool.run_ranges(count, kGrain, [&](std::int64_t begin, std::int64_t end, int /*thread*/) {
      for (std::int64_t index = begin; index < end; ++index) kernel(sample.index, index);
    });
  };
}

Run plain_run(const Operation& operation, const Context& context) {
  if (const auto* op = std::get_if<Preprocess>(&operation.op)) return plain_preprocess(*op, context);
  if (const auto* op = std::get_if<Detect>(&operation.op)) return plain_detect(*op, context);
  const BoundKernel bound = hal::bind(operation, context.memory);
  return std::visit([&](const auto& kernel) { return plain_loop(kernel, bound.count, context.pool); },
                    bound.kernel);
}

}  // namespace

Launch plan_plain(const Operation& operation, const Context& context) {
  return {plain_run(operation, context), "plain", "scalar"};
}

}  // namespace saccade::hal::host
