#include "runtime/engine/compiled_model.h"

#include <algorithm>

#include "base/input_file.h"

namespace saccade::engine {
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

/// Whether a view's numbers in row-major order are the whole of a buffer of `floats`.
bool fills(const hal::View& view, std::size_t floats) {
  std::int64_t count = 1;
  for (std::size_t axis = view.dims.size(); axis-- > 0; count *= view.dims[axis])
    if (view.dims[axis] > 1 && view.strides[axis] != count) return false;
  return static_cast<std::size_t>(count) == floats;
}

}  // namespace

CompiledModel::CompiledModel(const Model& model, const Target& target, const plan::PlanOptions& options)
    : size_(input_size_of(model)) {
  const plan::Plan plan = plan::plan_model(model, options);
  const auto ports = [&](const std::vector<hal::View>& views, const std::vector<ValueId>& ids) {
    std::vector<Port> made;
    for (std::size_t i = 0; i < views.size(); ++i) {
      const Value& value = model.graph.values[ids[i]];
      const auto bytes = static_cast<std::size_t>(plan.program.buffers[views[i].buffer].bytes);
      made.push_back({value.name, value.shape, views[i], bytes / sizeof(float)});
    }
    return made;
  };
  inputs_ = ports(plan.inputs, model.graph.inputs);
  outputs_ = ports(plan.outputs, options.detect ? options.beside_detections : model.graph.outputs);
  executable_ = in_file(model.path, [&] { return target.backend->compile(plan.program, target.compile); });
  precision_ = plan::precision_of(plan.program);
}

void CompiledModel::write(std::size_t input, int sample, const float* values) {
  const Port& port = inputs_.at(input);
  if (fills(port.view, port.buffer_floats)) return executable_->write(port.view.buffer, sample, values);
  staging_.assign(port.buffer_floats, 0);
  auto scatter = [&, buffer = staging_.data()](std::int64_t offset) { buffer[offset] = *values++; };
  for_each_offset(port.view, 0, port.view.offset, scatter);
  executable_->write(port.view.buffer, sample, staging_.data());
}

std::vector<float> CompiledModel::read(std::size_t output, int sample, Order order) {
  const Port& port = outputs_.at(output);
  hal::View view = port.view;
  if (order == Order::channels_last && view.dims.size() > 2) {
    std::rotate(view.dims.begin() + 1, view.dims.begin() + 2, view.dims.end());
    std::rotate(view.strides.begin() + 1, view.strides.begin() + 2, view.strides.end());
  }
  std::vector<float> values(hal::element_count(view));
  if (fills(view, port.buffer_floats)) {
    executable_->read(view.buffer, sample, values.data());
    return values;
  }
  staging_.resize(std::max(staging_.size(), port.buffer_floats));
  executable_->read(view.buffer, sample, staging_.data());
  auto gather = [next = values.data(), buffer = staging_.data()](std::int64_t offset) mutable {
    *next++ = buffer[offset];
  };
  for_each_offset(view, 0, view.offset, gather);
  return values;
}

std::vector<FloatTensor> CompiledModel::read_all(int sample) {
  std::vector<FloatTensor> tensors;
  for (std::size_t i = 0; i < outputs_.size(); ++i)
    tensors.push_back({outputs_[i].name, outputs_[i].shape, read(i, sample, Order::row_major)});
  return tensors;
}

}  // namespace saccade::engine
