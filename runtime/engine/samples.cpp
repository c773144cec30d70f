#include "runtime/engine/samples.h"

#include <fmt/core.h>

#include <algorithm>

namespace saccade::engine {
namespace {

void check_tensor(const FloatTensor& tensor) {
  double count = 1;  // which cannot overflow
  for (const std::int64_t dim : tensor.dims) count *= dim > 0 ? static_cast<double>(dim) : 0;
  if (count == 0 || count != static_cast<double>(tensor.values.size()))
    throw InputError(
        fmt::format("a tensor of {} was given with {} values", to_string(tensor.dims), tensor.values.size()));
}

/// How many samples of `sample` a tensor of `dims` holds; 0 when it is something else.
std::int64_t samples_in(const Shape& dims, const Shape& sample) {
  if (dims == sample) return 1;
  const bool stacked = dims.size() == sample.size() && sample[0] == 1 &&
                       std::equal(dims.begin() + 1, dims.end(), sample.begin() + 1);
  return stacked ? dims[0] : 0;
}

}  // namespace

Size size_needed_by(const std::vector<FloatTensor>& inputs, const Model& model) {
  const Graph& graph = model.graph;
  if (inputs.size() != graph.inputs.size())
    throw InputError(
        fmt::format("{} has {} inputs, and was given {}", model.path, graph.inputs.size(), inputs.size()));
  std::for_each(inputs.begin(), inputs.end(), check_tensor);
  if (inputs.empty()) return input_size_of(model);
  const Shape &given = inputs[0].dims, &sample = graph.shape(graph.inputs[0]);
  if (given.size() != 4 || sample.size() != 4 || given[1] != sample[1]) return input_size_of(model);
  return {static_cast<int>(given[3]), static_cast<int>(given[2])};
}

int count_samples(const std::vector<FloatTensor>& inputs, const Model& model) {
  std::int64_t samples = 1;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Value& input = model.graph.values[model.graph.inputs[i]];
    const std::int64_t count = samples_in(inputs[i].dims, input.shape);
    if (count == 0 || (i > 0 && count != samples))
      throw InputError(fmt::format("input {} of {} takes {} for each sample, and was given {}", input.name,
                                   model.path, to_string(input.shape), to_string(inputs[i].dims)));
    samples = count;
  }
  return static_cast<int>(samples);
}

std::vector<FloatTensor> join_samples(std::vector<Result> results, const Model& model) {
  const int samples = static_cast<int>(results.size());
  std::vector<FloatTensor> outputs = std::move(results.front().tensors);
  for (std::size_t i = 0; samples > 1 && i < outputs.size(); ++i) {
    FloatTensor& output = outputs[i];
    if (output.dims.empty()) output.dims = {1};
    output.dims[0] *= samples;
    output.values.reserve(output.values.size() * samples);
    for (int sample = 1; sample < samples; ++sample) {
      const std::vector<float> values = std::move(results[sample].tensors[i].values);
      output.values.insert(output.values.end(), values.begin(), values.end());
    }
  }
  if (model.finish) return model.finish(std::move(outputs), samples);
  return outputs;
}

}  // namespace saccade::engine
