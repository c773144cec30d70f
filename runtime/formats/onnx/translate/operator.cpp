#include "runtime/formats/onnx/translate/operator.h"

#include <fmt/core.h>

#include <numeric>

#include "saccade/error.h"

namespace saccade::onnx {

const Tensor& Call::operator[](std::size_t input) const {
  if (!has(input)) throw InputError(fmt::format("it lacks input {}", input));
  return *inputs[input];
}

std::vector<Tensor> Call::all() const {
  std::vector<Tensor> tensors{(*this)[0]};
  for (std::size_t i = 1; i < inputs.size(); ++i) tensors.push_back((*this)[i]);
  return tensors;
}

const Tensor& Call::known(std::size_t input) const {
  if (!(*this)[input].is_constant()) throw NeedsConstant{input};
  return *inputs[input];
}

float Call::number(std::size_t input, float fallback) const {
  if (!has(input) || inputs[input]->size() == 0) return fallback;
  if (inputs[input]->size() != 1) throw InputError(fmt::format("input {} should be one number", input));
  return known(input).numbers->front();
}

Shape Call::integers(std::size_t input) const {
  constexpr std::int64_t kMaxListed = 1 << 16;
  if (known(input).size() > kMaxListed)
    throw InputError(fmt::format("input {} is a list of sizes or axes, and has over {}", input, kMaxListed));
  Shape result;
  for (const float number : *known(input).numbers) result.push_back(to_integer(number));
  return result;
}

Shape Call::integers(const std::string& attribute, std::size_t input) const {
  return has(input) ? integers(input) : layer.integers(attribute);
}

int Call::axis(std::int64_t fallback) const {
  return resolve_axis(layer.integer("axis", fallback), (*this)[0].rank());
}

bool Call::is_repeated_batch(int axis) const {
  return baked_batch.repeats && baked_batch.size > 1 && axis == 0 && (*this)[0].shape[0] == 1;
}

int resolve_axis(std::int64_t axis, int rank) {
  if (axis < -rank || axis >= rank)
    throw InputError(fmt::format("a tensor of {} axes has no axis {}", rank, axis));
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

std::vector<int> resolve_axes(const Shape& axes, int rank) {
  std::vector<int> result;
  std::vector<bool> named(rank);
  for (const std::int64_t axis : axes) {
    result.push_back(resolve_axis(axis, rank));
    if (named[result.back()]) throw InputError(fmt::format("it names axis {} twice", axis));
    named[result.back()] = true;
  }
  return result;
}

std::vector<int> axes_between(int first, int last) {
  std::vector<int> axes(last > first ? last - first : 0);
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

bool Operator::knows(const std::string& attribute) const {
  // ONNX leaves the names that start with two underscores to tools, for their own notes.
  return attribute.rfind("__", 0) == 0 ||
         (" " + attributes + " ").find(" " + attribute + " ") != std::string::npos;
}

const Operator* find_operator(const std::string& type) {
  static const OperatorTable table = [] {
    OperatorTable all;
    for (const auto part : {arithmetic_operators, einsum_operators, image_operators, indexing_operators,
                            layout_operators, linear_operators, quantised_operators})
      all.merge(part());
    // ONNX Runtime's quantiser may write these in its own domain.
    for (const std::string name : {"QuantizeLinear", "DequantizeLinear"})
      all["com.microsoft." + name] = all.at(name);
    return all;
  }();
  const auto found = table.find(type);
  return found == table.end() ? nullptr : &found->second;
}

}  // namespace saccade::onnx
