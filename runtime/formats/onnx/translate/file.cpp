#include "runtime/formats/onnx/translate/file.h"

#include <fmt/core.h>

#include <algorithm>
#include <queue>
#include <set>
#include <unordered_map>

#include "runtime/formats/onnx/translate/stored_tensor.h"
#include "runtime/formats/onnx/translate/structure.h"
#include "saccade/error.h"
#include "wire.pb.h"

namespace saccade::onnx {
namespace {

constexpr int kOldestOpset = 7;   // Before it, broadcasting had other rules.
constexpr int kNewestOpset = 29;  // Read ONNX's change log for each of our operators before raising it.
/// A name is cut there, since each of a layer's nodes has a copy.
constexpr std::size_t kMaxLayerName = 1024;

bool is_standard(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

/// The names that a subgraph takes from the graph around it.
std::vector<std::string> outer_names(const Body& body) {
  std::set<std::string> names(body.outputs.begin(), body.outputs.end());
  for (const Layer& layer : body.layers) names.insert(layer.reads.begin(), layer.reads.end());
  for (const Layer& layer : body.layers)
    for (const std::string& name : layer.outputs) names.erase(name);
  for (const auto& entry : body.constants) names.erase(entry.first);
  for (const Port& port : body.inputs) names.erase(port.name);
  return {names.begin(), names.end()};
}

/// Puts writers before readers, and otherwise keeps the file's order.
void sort_layers(std::vector<Layer>& layers) {
  std::unordered_map<std::string, std::size_t> writers;
  for (std::size_t i = 0; i < layers.size(); ++i)
    for (const std::string& name : layers[i].outputs)
      if (!name.empty() && !writers.emplace(name, i).second)
        throw InputError(fmt::format("two layers write the tensor '{}'", name));

  std::vector<std::vector<std::size_t>> readers(layers.size());
  std::vector<int> waiting(layers.size());
  std::priority_queue<std::size_t, std::vector<std::size_t>, std::greater<>> ready;
  for (std::size_t i = 0; i < layers.size(); ++i) {
    for (const std::string& name : layers[i].reads) {
      const auto writer = writers.find(name);
      if (writer == writers.end()) continue;
      readers[writer->second].push_back(i);
      ++waiting[i];
    }
    if (waiting[i] == 0) ready.push(i);
  }

  std::vector<Layer> sorted;
  while (!ready.empty()) {
    const std::size_t next = ready.top();
    ready.pop();
    sorted.push_back(std::move(layers[next]));
    for (const std::size_t reader : readers[next])
      if (--waiting[reader] == 0) ready.push(reader);
  }
  for (std::size_t i = 0; i < layers.size(); ++i)
    if (waiting[i] != 0)
      throw InputError(fmt::format("the graph has a cycle, which layer '{}' depends on", layers[i].name));
  layers = std::move(sorted);
}

Port read_port(const wire::Port& stored) {
  Port port{stored.name(), static_cast<DataType>(stored.type().tensor().element())};
  if (!stored.type().tensor().has_shape()) return port;
  port.shape.emplace();
  for (const auto& dim : stored.type().tensor().shape().dims())
    port.shape->push_back(dim.has_size() && dim.size() >= 0 ? dim.size() : Port::kDynamic);
  return port;
}

class Reader {
 public:
  explicit Reader(const std::string& path) : tensors_(path) {}

  /// Empties `stored`'s tensors as it goes, so that the weights are never all held twice.
  Body read_body(wire::Graph& stored) {
    // Exporters write a Constant layer for each small number, so those have a limit of their own.
    layer_count_ += stored.nodes_size();
    if (layer_count_ > 5 * kMaxNodes) throw InputError(fmt::format("it has over {} layers", 5 * kMaxNodes));

    Body body;
    std::set<std::string> constants;
    for (wire::Tensor& tensor : *stored.mutable_constants()) {
      body.constants.emplace_back(tensor.name(), tensors_.take(tensor));
      constants.insert(tensor.name());
    }
    for (const wire::Port& port : stored.inputs())
      if (constants.count(port.name()) == 0) body.inputs.push_back(read_port(port));
    for (const wire::Port& port : stored.outputs()) body.outputs.push_back(port.name());
    for (wire::Node& node : *stored.mutable_nodes()) body.layers.push_back(read_layer(node));
    sort_layers(body.layers);
    return body;
  }

 private:
  Layer read_layer(wire::Node& stored) {
    Layer layer;
    layer.type = is_standard(stored.domain()) ? stored.type() : stored.domain() + "." + stored.type();
    layer.inputs.assign(stored.inputs().begin(), stored.inputs().end());
    layer.outputs.assign(stored.outputs().begin(), stored.outputs().end());
    layer.name = (stored.name().empty() && !layer.outputs.empty() ? layer.outputs[0] : stored.name())
                     .substr(0, kMaxLayerName);
    for (const std::string& name : layer.inputs)
      if (!name.empty()) layer.reads.push_back(name);
    for (wire::Attribute& attribute : *stored.mutable_attributes()) {
      const Attribute& added = layer.attributes[attribute.name()] = read_attribute(attribute);
      if (!added.body) continue;
      for (std::string& name : outer_names(*added.body)) layer.reads.push_back(std::move(name));
    }
    return layer;
  }

  Attribute read_attribute(wire::Attribute& stored) {
    Attribute attribute;
    attribute.text = stored.text();
    auto& numbers = attribute.numbers;
    if (stored.has_real()) numbers.push_back(stored.real());
    if (stored.has_integer()) numbers.push_back(static_cast<double>(stored.integer()));
    numbers.insert(numbers.end(), stored.reals().begin(), stored.reals().end());
    numbers.insert(numbers.end(), stored.integers().begin(), stored.integers().end());
    if (stored.has_tensor()) attribute.tensor = tensors_.take(*stored.mutable_tensor());
    if (stored.has_graph()) attribute.body = std::make_shared<Body>(read_body(*stored.mutable_graph()));
    return attribute;
  }

  TensorReader tensors_;
  std::size_t layer_count_ = 0;
};

/// Writers that follow proto3 leave out a value of 0, so an attribute that holds nothing is 0.
double number_of(const Layer& layer, const std::string& key, double fallback) {
  const auto found = layer.attributes.find(key);
  if (found == layer.attributes.end()) return fallback;
  const Attribute& attribute = found->second;
  if (attribute.numbers.size() > 1 || !attribute.text.empty() || attribute.tensor || attribute.body)
    throw InputError(fmt::format("its {} should be one number", key));
  return attribute.numbers.empty() ? 0 : attribute.numbers[0];
}

}  // namespace

float Layer::real(const std::string& key, float fallback) const {
  return static_cast<float>(number_of(*this, key, fallback));
}

std::int64_t Layer::integer(const std::string& key, std::int64_t fallback) const {
  return to_integer(number_of(*this, key, static_cast<double>(fallback)));
}

Shape Layer::integers(const std::string& key, Shape fallback) const {
  if (!has(key)) return fallback;
  Shape result;
  for (const double number : attributes.at(key).numbers) result.push_back(to_integer(number));
  return result;
}

std::string Layer::text(const std::string& key, const std::string& fallback) const {
  return has(key) ? attributes.at(key).text : fallback;
}

File parse(const std::string& path) {
  std::string bytes = read_sound_bytes(path);
  wire::Model stored;
  if (!stored.ParseFromString(bytes) || !stored.has_graph())
    throw InputError("it is not an ONNX file, or it is truncated or damaged");
  std::string().swap(bytes);

  File file;
  file.path = path;
  for (const wire::Opset& opset : stored.opsets())
    if (is_standard(opset.domain()))
      file.opset = static_cast<int>(std::clamp<std::int64_t>(opset.version(), 0, 1000));
  if (file.opset == 0) throw InputError("it names no ONNX opset, so it is truncated or damaged");
  if (file.opset < kOldestOpset)
    throw InputError(fmt::format("opset {} is too old: export it again with opset 9 or later", file.opset));
  if (file.opset > kNewestOpset) {
    throw InputError(
        fmt::format("opset {} is newer than saccade knows: export it again with opset {} or earlier",
                    file.opset, kNewestOpset));
  }
  for (const wire::Pair& pair : stored.metadata()) file.metadata[pair.key()] = pair.value();

  file.body = Reader(path).read_body(*stored.mutable_graph());
  if (file.body.outputs.empty()) throw InputError("its graph has no outputs");
  const std::vector<std::string> missing = outer_names(file.body);
  if (!missing.empty()) throw InputError(fmt::format("nothing writes the tensor '{}'", missing[0]));
  return file;
}

}  // namespace saccade::onnx
