#include "hal/lower/steps.h"

#include <algorithm>
#include <iterator>

namespace saccade::hal::lower {
namespace {

/// The bytes of a view's distinct elements.
std::int64_t stored_bytes(const View& view) {
  std::int64_t bytes = size_of(view.type);
  for (std::size_t axis = 0; axis < view.dims.size(); ++axis)
    if (view.strides[axis] != 0) bytes *= view.dims[axis];
  return bytes;
}

template <class Op>
std::int64_t weight_count(const Op& op) {
  return op.output.dims[1] * op.window.height * op.window.width * (op.input.dims[1] / op.groups);
}

std::int64_t pixel_count(const View& image) { return image.dims[0] * image.dims[2] * image.dims[3]; }

void add_arithmetic(const Operation& operation, Step& step) {
  if (const auto* conv = std::get_if<Conv>(&operation.op)) {
    const int bits = conv->arithmetic == Arithmetic::binary ? 1
                     : conv->arithmetic == Arithmetic::int8 ? 8
                     : conv->input.type == Type::f16        ? 16
                                                            : 32;
    step.multiplies += weight_count(*conv) * pixel_count(conv->output);
    step.weight_bytes += weight_count(*conv) * bits / 8;
  } else if (const auto* deconv = std::get_if<Deconv>(&operation.op)) {
    step.multiplies += weight_count(*deconv) * pixel_count(deconv->input);
    step.weight_bytes += weight_count(*deconv) * size_of(Type::f32);
  } else if (const auto* product = std::get_if<MatMul>(&operation.op)) {
    step.multiplies += element_count(product->output) * product->a.dims.back();
  }
}

std::string plain_name(const Operation& operation) {
  static const char* const names[] = {"preprocess", "conv",   "deconv", "pool",   "resize",
                                      "copy",       "unary",  "binary", "reduce", "softmax",
                                      "matmul",     "gather", "top_k",  "lrn",    "detect"};
  static_assert(std::size(names) == std::variant_size_v<decltype(operation.op)>);
  const std::string name = names[operation.op.index()];
  if (const auto* conv = std::get_if<Conv>(&operation.op)) {
    if (conv->arithmetic == Arithmetic::binary) return name + "_b1";
    if (conv->arithmetic == Arithmetic::int8) return name + "_i8";
    return name + (conv->input.type == Type::f16 ? "_f16" : "_f32");
  }
  const std::vector<const View*> outputs = outputs_of(operation);
  return outputs.empty() ? name : name + "_" + to_string(outputs.front()->type);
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
  step.kernel = plain_name(program.operations[operations.front()]);
  std::vector<const View*> written;
  for (const int index : operations) {
    const Operation& operation = program.operations[index];
    step.name += (index == operations.front() ? "" : "+") + operation.name;
    add_arithmetic(operation, step);
    for (const View* view : inputs_of(operation)) {
      if (has_buffer(written, view->buffer)) continue;
      (program.buffers[view->buffer].constant ? step.weight_bytes : step.activation_bytes) +=
          stored_bytes(*view);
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
