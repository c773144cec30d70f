#include "hal/program/program.h"

#include "saccade/error.h"

namespace saccade::hal {
namespace {

void check_operation(const Program& program, const Operation& operation) {
  for (const View* view : inputs_of(operation)) check_view(*view, program.buffers);
  for (const View* view : outputs_of(operation)) {
    check_view(*view, program.buffers);
    require(!program.buffers[view->buffer].constant, "it writes to a constant");
  }
  require(!std::holds_alternative<Preprocess>(operation.op) || &operation == &program.operations.front(),
          "pre-processing must come first");
  require(!std::holds_alternative<Detect>(operation.op) || &operation == &program.operations.back(),
          "detection must come last");
  std::visit([](const auto& op) { op.check(); }, operation.op);
}

}  // namespace

View add_image(Program& program, Type type, std::int64_t channels, std::int64_t height, std::int64_t width) {
  const std::int64_t step = kChannelAlignment / size_of(type);
  const std::int64_t pixel = (channels + step - 1) / step * step;
  View view;
  view.buffer = static_cast<int>(program.buffers.size());
  view.type = type;
  view.dims = {1, channels, height, width};
  view.strides = {height * width * pixel, 1, width * pixel, pixel};
  program.buffers.emplace_back().bytes = view.strides[0] * size_of(type);
  return view;
}

Views inputs_of(const Operation& operation) {
  return std::visit([](const auto& op) { return op.inputs(); }, operation.op);
}

Views outputs_of(const Operation& operation) {
  return std::visit([](const auto& op) { return op.outputs(); }, operation.op);
}

void validate(const Program& program) {
  for (const Buffer& buffer : program.buffers) {
    require(buffer.bytes >= 0 && buffer.bytes <= kMaxSize, "a tensor is too large: the limit is 1 TiB");
    require(!buffer.constant || static_cast<std::int64_t>(buffer.constant->size()) >= buffer.bytes,
            "a constant is shorter than its buffer");
  }
  for (const Operation& operation : program.operations) {
    try {
      check_operation(program, operation);
    } catch (const InputError& fault) {
      throw InputError("layer '" + operation.name + "' cannot run: " + fault.what());
    }
  }
}

}  // namespace saccade::hal
