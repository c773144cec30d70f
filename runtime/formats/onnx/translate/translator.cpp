#include "runtime/formats/onnx/translate/translator.h"

#include <fmt/core.h>

#include <algorithm>

#include "saccade/error.h"

namespace saccade::onnx {
namespace {

std::int64_t stored_numbers(const Body& body) {
  std::int64_t count = 0;
  for (const auto& entry : body.constants) count += entry.second.size();
  for (const Layer& layer : body.layers)
    for (const auto& entry : layer.attributes)
      if (entry.second.tensor) count += entry.second.tensor->size();
  return count;
}

std::set<std::string> every_output(const Body& body) {
  std::set<std::string> names(body.outputs.begin(), body.outputs.end());
  for (const Layer& layer : body.layers) names.insert(layer.reads.begin(), layer.reads.end());
  return names;
}

}  // namespace

Translator::Translator(const File& file, Graph& graph, Rounding rounding, BakedBatch baked_batch)
    : file_(file),
      emitter_(graph, stored_numbers(file.body)),
      rounding_(rounding),
      baked_batch_(baked_batch) {
  tensors_.insert(file.body.constants.begin(), file.body.constants.end());
}

void Translator::bind(const std::string& name, Tensor tensor) {
  if (tensor.is_constant()) emitter_.allow(tensor.size());
  tensors_[name] = std::move(tensor);
}

const Tensor* Translator::find(const std::string& name) const {
  const auto found = tensors_.find(name);
  return found == tensors_.end() ? nullptr : &found->second;
}

/// The targets, and every name that they depend on without passing one for which `stop` holds.
template <class Stop>
std::set<std::string> Translator::needs_of(const std::vector<std::string>& targets, Stop stop) const {
  std::set<std::string> needed(targets.begin(), targets.end());
  const auto wanted = [&](const std::string& name) { return needed.count(name) != 0 && !stop(name); };
  for (auto layer = file_.body.layers.rbegin(); layer != file_.body.layers.rend(); ++layer)
    if (std::any_of(layer->outputs.begin(), layer->outputs.end(), wanted))
      needed.insert(layer->reads.begin(), layer->reads.end());
  return needed;
}

std::vector<std::string> Translator::frontier(const std::vector<std::string>& targets) const {
  std::vector<std::string> names;
  const auto translated = [&](const std::string& name) { return find(name) != nullptr; };
  for (const std::string& name : needs_of(targets, translated))
    if (translated(name)) names.push_back(name);
  return names;
}

bool Translator::follow_from(const std::vector<std::string>& targets,
                             const std::vector<std::string>& given) const {
  const std::set<std::string> needed = needs_of(targets, [&](const std::string& name) {
    return std::count(given.begin(), given.end(), name) != 0 ||
           (find(name) != nullptr && find(name)->is_constant());
  });
  return std::none_of(file_.body.inputs.begin(), file_.body.inputs.end(),
                      [&](const Port& input) { return needed.count(input.name) != 0; });
}

void Translator::run(const std::vector<std::string>& targets) {
  const auto needed = needs_of(targets, [&](const std::string& name) { return find(name) != nullptr; });
  const auto wanted = [&](const std::string& name) {
    return needed.count(name) != 0 && find(name) == nullptr;
  };
  for (const Layer& layer : file_.body.layers)
    if (std::any_of(layer.outputs.begin(), layer.outputs.end(), wanted)) translate(layer, needed);
}

void Translator::translate(const Layer& layer, const std::set<std::string>& needed) {
  const Operator* translation = find_operator(layer.type);
  if (translation == nullptr && layer.type != "If") return unsupported_.add(layer.name, layer.type);
  for (const auto& [key, attribute] : layer.attributes) {
    if (translation != nullptr ? !translation->knows(key) : key != "then_branch" && key != "else_branch")
      return unsupported_.add(layer.name, fmt::format("{} with the attribute '{:.60}'", layer.type, key));
  }
  for (const std::string& name : layer.reads)
    if (find(name) == nullptr) return;

  std::vector<Value>& values = emitter_.graph().values;
  const auto first_new = static_cast<ValueId>(values.size());
  try {
    const Outputs outputs = translation != nullptr ? outputs_of(layer, *translation) : take_branch(layer);
    for (std::size_t i = 0; i < layer.outputs.size(); ++i) {
      const std::string& name = layer.outputs[i];
      if (i >= outputs.size() && needed.count(name) != 0)
        throw NotSupported{fmt::format("with {} outputs", i + 1)};
      if (i >= outputs.size() || name.empty()) continue;
      if (outputs[i].value >= first_new) values[outputs[i].value].name = name;
      tensors_.emplace(name, outputs[i]);
    }
  } catch (const SizeUnknown&) {
    // What follows can only run once the numbers are known.
  } catch (const NotSupported& refusal) {
    unsupported_.add(layer.name, layer.type + " " + refusal.feature);
  } catch (const NeedsConstant& need) {
    unsupported_.add(layer.name, fmt::format("{} whose input {} is not a constant", layer.type, need.input));
  } catch (const InputError& error) {
    if (std::string(error.what()).rfind("layer '", 0) == 0) throw;
    throw InputError(fmt::format("layer '{}' ({}): {}", layer.name, layer.type, error.what()));
  }
}

Outputs Translator::outputs_of(const Layer& layer, const Operator& translation) {
  emitter_.begin(layer.name);
  Call call{layer, {}, file_.opset, rounding_, baked_batch_, emitter_};
  for (const std::string& name : layer.inputs) call.inputs.push_back(name.empty() ? nullptr : find(name));
  for (const Tensor* input : call.inputs)
    if (input != nullptr && input->is_constant()) emitter_.spend(input->size());
  for (;;) {
    try {
      return translation.translate(call);
    } catch (const NeedsConstant& need) {
      const auto offer = offers_.find(need.input < layer.inputs.size() ? layer.inputs[need.input] : "");
      if (offer == offers_.end()) throw;
      Tensor& input = tensors_.at(offer->first);
      input = {input.shape, input.type, offer->second};
      offers_.erase(offer);
    }
  }
}

/// Exporters write an If where a shape decides what happens, and shapes are known here.
Outputs Translator::take_branch(const Layer& layer) {
  const Tensor* condition = layer.inputs.empty() ? nullptr : find(layer.inputs[0]);
  if (condition == nullptr || !condition->is_constant()) throw NeedsConstant{0};
  const auto branch = layer.attributes.find(
      condition->size() == 1 && condition->numbers->front() != 0 ? "then_branch" : "else_branch");
  if (branch == layer.attributes.end() || !branch->second.body) throw InputError("it lacks a branch");

  const Body& body = *branch->second.body;
  for (const auto& [name, tensor] : body.constants) bind(name, tensor);
  const std::set<std::string> needed = every_output(body);
  for (const Layer& inner : body.layers) translate(inner, needed);
  Outputs outputs;
  for (const std::string& name : body.outputs) {
    if (find(name) == nullptr) throw SizeUnknown();
    outputs.push_back(*find(name));
  }
  return outputs;
}

}  // namespace saccade::onnx
