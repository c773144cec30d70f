#include "runtime/engine/runner.h"

#include <algorithm>

#include "base/input_file.h"

namespace saccade {
namespace {

/// Calls `visit` with the offset of each of the view's numbers, in row-major order.
template <class Visit>
void for_each_offset(const hal::View& view, std::size_t axis, std::int64_t offset, Visit& visit) {
  const std::int64_t count = view.dims[axis], stride = view.strides[axis];
  if (axis + 1 == view.dims.size())
    for (std::int64_t i = 0; i < count; ++i) visit(offset + i * stride);
  else
    for (std::int64_t i = 0; i < count; ++i) for_each_offset(view, axis + 1, offset + i * stride, visit);
}

}  // namespace

Runner::Runner(const Model& model, const Target& target, Feed feed) {
  require_weights(model);
  plan::PlanOptions options = plan_options(target);
  options.from_frames = feed == Feed::frames;
  options.detect = false;
  const plan::Plan plan = plan::plan_model(model, options);
  const auto port = [&](const hal::View& view) {
    return Port{view, static_cast<std::size_t>(plan.program.buffers[view.buffer].bytes) / sizeof(float)};
  };
  std::transform(plan.inputs.begin(), plan.inputs.end(), std::back_inserter(inputs_), port);
  std::transform(plan.outputs.begin(), plan.outputs.end(), std::back_inserter(outputs_), port);
  executable_ = in_file(model.path, [&] { return target.backend->compile(plan.program, target.compile); });
  precision_ = plan::precision_of(plan.program);
}

void Runner::run(const std::vector<Frame>& frames) {
  executable_->submit(frames);
  executable_->collect();
}

void Runner::run(int samples) { executable_->run(samples); }

void Runner::write(std::size_t input, int sample, const float* values) {
  const Port& port = inputs_.at(input);
  staging_.assign(port.buffer_floats, 0);
  auto scatter = [&, buffer = staging_.data()](std::int64_t offset) { buffer[offset] = *values++; };
  for_each_offset(port.view, 0, port.view.offset, scatter);
  executable_->write(port.view.buffer, sample, staging_.data());
}

std::vector<float> Runner::read(std::size_t output, int sample, Order order) {
  const Port& port = outputs_.at(output);
  staging_.resize(std::max(staging_.size(), port.buffer_floats));
  executable_->read(port.view.buffer, sample, staging_.data());
  hal::View view = port.view;
  if (order == Order::channels_last && view.dims.size() > 2) {
    std::rotate(view.dims.begin() + 1, view.dims.begin() + 2, view.dims.end());
    std::rotate(view.strides.begin() + 1, view.strides.begin() + 2, view.strides.end());
  }
  std::vector<float> values(hal::element_count(view));
  auto gather = [next = values.data(), buffer = staging_.data()](std::int64_t offset) mutable {
    *next++ = buffer[offset];
  };
  for_each_offset(view, 0, view.offset, gather);
  return values;
}

}  // namespace saccade
