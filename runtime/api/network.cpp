#include "saccade/network.h"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/engine/runner.h"
#include "runtime/load/load.h"
#include "runtime/load/open.h"

namespace saccade {
namespace {

/// More samples than this run a batch at a time, unless the `batch` option says otherwise.
constexpr int kDefaultBatchLimit = 32;

Model load_network(const ModelOptions& options, const std::vector<std::string>& tensors) {
  formats::LoadOptions load;
  load.for_detection = false;
  load.keep = tensors;
  return load::load_model(options, load);
}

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

bool differ_in_image_size(const Shape& dims, const Shape& sample) {
  return dims.size() == 4 && sample.size() == 4 && dims[1] == sample[1] &&
         (dims[2] != sample[2] || dims[3] != sample[3]);
}

}  // namespace

Network::Engine::Engine(Model model) : model_(std::move(model)), target_(load::choose_target(model_)) {}

/// Gives the model the tensors' size, and returns their number of samples.
int Network::Engine::fit_inputs(const std::vector<FloatTensor>& inputs) {
  const Graph& graph = model_.graph;
  if (inputs.size() != graph.inputs.size())
    throw InputError(
        fmt::format("{} has {} inputs, and was given {}", model_.path, graph.inputs.size(), inputs.size()));
  std::for_each(inputs.begin(), inputs.end(), check_tensor);
  if (!inputs.empty() && differ_in_image_size(inputs[0].dims, graph.shape(graph.inputs[0]))) {
    set_input_size(model_, static_cast<int>(inputs[0].dims[3]), static_cast<int>(inputs[0].dims[2]));
    runner_.reset();
  }
  std::int64_t samples = 1;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Value& input = graph.values[graph.inputs[i]];
    const std::int64_t count = samples_in(inputs[i].dims, input.shape);
    if (count == 0 || (i > 0 && count != samples))
      throw InputError(fmt::format("input {} of {} takes {} for each sample, and was given {}", input.name,
                                   model_.path, to_string(input.shape), to_string(inputs[i].dims)));
    samples = count;
  }
  return static_cast<int>(samples);
}

std::vector<FloatTensor> Network::Engine::run(const std::vector<FloatTensor>& inputs) {
  const int samples = fit_inputs(inputs);
  const int batch = std::min(samples, model_.options.batch.value_or(kDefaultBatchLimit));
  if (!runner_ || batch > target_.compile.batch) {
    runner_.reset();
    target_.compile.batch = batch;
    runner_ = std::make_unique<Runner>(model_, target_, Runner::Feed::tensors);
  }

  std::vector<FloatTensor> outputs;
  for (const ValueId id : model_.graph.outputs) {
    const Value& value = model_.graph.values[id];
    Shape dims = value.shape.empty() && samples > 1 ? Shape{1} : value.shape;
    if (samples > 1) dims[0] *= samples;
    outputs.push_back({value.name, dims, {}});
  }
  for (int first = 0; first < samples; first += batch) {
    const int count = std::min(batch, samples - first);
    for (int sample = 0; sample < count; ++sample)
      for (std::size_t i = 0; i < inputs.size(); ++i)
        runner_->write(i, sample,
                       inputs[i].values.data() + inputs[i].values.size() / samples * (first + sample));
    runner_->run(count);
    for (int sample = 0; sample < count; ++sample) {
      for (std::size_t i = 0; i < outputs.size(); ++i) {
        const std::vector<float> values = runner_->read(i, sample);
        outputs[i].values.insert(outputs[i].values.end(), values.begin(), values.end());
      }
    }
  }
  if (model_.finish) return model_.finish(std::move(outputs), samples);
  return outputs;
}

Network::Network(const ModelOptions& options, const std::vector<std::string>& tensors)
    : engine_(std::make_unique<Engine>(load_network(options, tensors))) {}
Network::Network(Network&&) noexcept = default;
Network& Network::operator=(Network&&) noexcept = default;
Network::~Network() = default;

std::vector<FloatTensor> Network::run(const std::vector<FloatTensor>& inputs) { return engine_->run(inputs); }

}  // namespace saccade
