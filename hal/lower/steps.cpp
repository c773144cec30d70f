#include "hal/lower/steps.h"
#include "base/join.h"

#include <algorithm>

namespace saccade::hal::lower {
namespace {

/// The bytes of a view's distinct elements.
std::int64_t stored_bytes(const View& view) {
  std::int64_t bytes = size_of(view.type);
  for (std::size_t axis = 0; axis < view.dims.size(); ++axis)
    if (view.strides[axis] != 0) bytes *= view.dims[axis];
  return bytes;
}

bool has_buffer(const std::vector<const View*>& views, int buffer) {
  return std::any_of(views.begin(), views.end(), [&](const View* view) { return view->buffer == buffer; });
}

bool read_elsewhere(const Program& program, const std::vector<int>& operations, int buffer) {
  if (program.buffers[buffer].external) return true;
  for (int i = 0; i < static_cast<int>(program.operations.size()); ++i)
    if (std::count(operations.begin(), operations.end(), i) == 0 &&
        has_buffer(inputs_of(program.operations[i]), buffer))
      return true;
  return false;
}

}  // namespace

Step describe_step(const Program& program, const std::vector<int>& operations) {
  Step step;
  step.operations = operations;
  step.kernel =
      std::visit([](const auto& op) { return op.name(); }, program.operations[operations.front()].op);
  std::vector<std::string> names;
  for (const int index : operations) names.push_back(program.operations[index].name);
  step.name = join(names, "+");
  std::vector<const View*> written;
  for (const int index : operations) {
    const Operation& operation = program.operations[index];
    const Cost cost = std::visit([](const auto& op) { return op.cost(); }, operation.op);
    step.multiplies += cost.multiplies;
    step.weight_bytes += cost.weight_bytes;
    for (const View* view : inputs_of(operation)) {
      if (has_buffer(written, view->buffer)) continue;
      if (program.buffers[view->buffer].constant) {
        step.weight_bytes += stored_bytes(*view);
      } else {
        step.activation_bytes += stored_bytes(*view);
      }
    }
    for (const View* view : outputs_of(operation)) {
      written.push_back(view);
      if (index == operations.back() || read_elsewhere(program, operations, view->buffer))
        step.activation_bytes += stored_bytes(*view);
    }
  }
  return step;
}

}  // namespace saccade::hal::lower
