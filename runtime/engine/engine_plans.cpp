// The part of Engine that decides which sizes of input are planned, and which of them a frame runs at.
#include <algorithm>
#include <cmath>

#include "base/log.h"
#include "runtime/engine/engine.h"
#include "runtime/graph/cell_alignment.h"

namespace saccade::engine {
namespace {

ValueId output_named(const Model& model, const std::string& name) {
  for (const ValueId output : model.graph.outputs)
    if (model.graph.values[output].name == name) return output;
  throw InputError(fmt::format("{} has no output '{}'", model.path, name));
}

Size shown_size(const hal::Region& region) {
  return {std::max(1, static_cast<int>(std::lround(static_cast<float>(region.width) * region.pixel_aspect))),
          region.height};
}

/// Stricter than `set_input_size`, which lets through what a user asks for if it might be right.
Model resized_exactly(Model model, Size size) {
  model.own_size.reset();
  set_input_size(model, size.width, size.height);
  if (const std::string why = why_misplaced(model.graph, *model.head); !why.empty())
    throw InputError(fmt::format("{} cannot run at {}x{}: {}", model.path, size.width, size.height, why));
  return model;
}

}  // namespace

std::shared_ptr<CompiledModel> Engine::compile(Model model, const Target& target) const {
  plan::PlanOptions how = plan_options(target);
  how.from_frames = options_.task != Task::infer;
  how.detect = options_.task == Task::detect;
  if (how.detect) {
    ++model.head->suppression.max_detections;  // The one too many shows that a frame is truncated.
    for (const std::string& name : options_.tensors)
      how.beside_detections.push_back(output_named(model, name));
  }
  return std::make_shared<CompiledModel>(model, target, how);
}

Engine::Planned& Engine::own_plan() {
  const Size size = input_size_of(model_);
  if (const auto found = plans_.find(size); found != plans_.end()) return found->second;
  return plans_.emplace(size, Planned{compile(model_, target_)}).first->second;
}

Engine::Planned* Engine::trimmed_plan(Size picture) {
  const Size own = input_size_of(model_);
  const Size size = trimmed_size(picture, own, model_.preprocessing.fit, stride_);
  if (size == own || refused_sizes_.count(size) != 0) return nullptr;
  if (const auto found = plans_.find(size); found != plans_.end()) return &found->second;

  const auto serves_streams = [&](const auto& entry) { return entry.first != own && !is_idle(entry.second); };
  if (static_cast<std::size_t>(std::count_if(plans_.begin(), plans_.end(), serves_streams)) >=
      kMaxTrimmedSizes)
    return nullptr;
  try {
    Model resized = resized_exactly(model_, size);
    for (auto entry = plans_.begin(); entry != plans_.end();)
      entry = is_idle(entry->second) ? plans_.erase(entry) : std::next(entry);
    Planned& planned = plans_.emplace(size, Planned{compile(std::move(resized), target_)}).first->second;
    log::info("{}: frames of {}x{} run at {}x{}, which is {}x{} without the padding", model_.path,
              picture.width, picture.height, size.width, size.height, own.width, own.height);
    return &planned;
  } catch (const DeviceError&) {
    throw;
  } catch (const Error& error) {
    refused_sizes_.insert(size);
    log::info("frames of {}x{} run at {}x{}, with padding, since {}", picture.width, picture.height,
              own.width, own.height, error.what());
    return nullptr;
  }
}

bool Engine::is_idle(const Planned& planned) {
  return !planned.last_served || Clock::now() - *planned.last_served > kIdle;
}

std::vector<Engine::Group> Engine::group_by_size(const std::vector<Input>& inputs) {
  const Clock::time_point now = Clock::now();
  std::vector<Group> groups;
  for (std::size_t slot = 0; slot < inputs.size(); ++slot) {
    const Input& input = inputs[slot];
    Planned* planned =
        stride_ > 0 && input.from_stream ? trimmed_plan(shown_size(input.slot.region)) : nullptr;
    if (planned == nullptr) planned = &own_plan();
    planned->last_served = now;
    auto group = std::find_if(groups.begin(), groups.end(),
                              [&](const Group& other) { return other.compiled == planned->compiled; });
    if (group == groups.end()) group = groups.insert(group, Group{planned->compiled});
    group->slots.push_back(slot);
  }
  return groups;
}

void Engine::reshape(Size size, int batch) {
  if (!in_flight_.empty()) throw Error("a detector cannot be reshaped while a batch is in flight");
  if (batch < 1 || batch > kMaxBatch)
    throw InputError(fmt::format("batch is {}, but must be from 1 to {}", batch, kMaxBatch));
  Model model = model_;
  set_input_size(model, size.width, size.height);
  Target target = target_;
  target.compile.batch = batch;
  plans_ = {{size, Planned{compile(model, target)}}};
  model_ = std::move(model);
  target_ = std::move(target);
  refused_sizes_.clear();
}

std::vector<Size> Engine::planned_sizes() const {
  std::vector<Size> sizes;
  for (const auto& entry : plans_) sizes.push_back(entry.first);
  return sizes;
}

}  // namespace saccade::engine
