#include "runtime/engine/engine.h"

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "hal/frames/layout.h"
#include "runtime/engine/classifier.h"
#include "runtime/engine/extras.h"
#include "runtime/engine/samples.h"
#include "runtime/image/image.h"

namespace saccade::engine {
namespace {

/// More samples than this run a batch at a time, unless the `batch` option says otherwise.
constexpr int kDefaultBatchLimit = 32;

}  // namespace

Engine::Engine(Model model, Target target, Options options)
    : model_(std::move(model)), target_(std::move(target)), options_(std::move(options)) {
  require_weights(model_);
  if (options_.task == Task::infer) return;
  if (options_.task == Task::detect) plan::require_head(model_);
  if (options_.task == Task::classify) gives_probabilities_ = gives_probabilities(model_.graph);
  precision_ = own_plan().compiled->precision();
  if (options_.trim_padding && options_.task == Task::detect && model_.options.size.empty())
    stride_ = largest_stride(model_.graph);
}

void Engine::submit(const std::vector<Input>& inputs) {
  if (options_.task == Task::infer) throw Error("this engine takes tensors, not frames");
  if (inputs.empty() || inputs.size() > static_cast<std::size_t>(batch()))
    throw InputError(fmt::format("a batch of {} frames was submitted, and this detector takes from 1 to {}",
                                 inputs.size(), batch()));
  if (in_flight() == hal::Executable::kMaxInFlight)
    throw Error("two batches are in flight already: collect one first");
  if (in_flight() > 0 && (options_.task != Task::detect || !options_.tensors.empty()))
    throw Error("another batch would overwrite the tensors of the one in flight: collect that first");

  Batch started;
  for (const Input& input : inputs) hal::frames::check_slot(input.slot);
  try {
    for (Group& group : group_by_size(inputs)) {
      std::vector<hal::Slot> slots;
      slots.reserve(group.slots.size());
      for (const std::size_t slot : group.slots) slots.push_back(inputs[slot].slot);
      group.compiled->executable().submit(slots);
      started.running.push_back(std::move(group));
    }
  } catch (const InputError&) {
    // An executable gives its batches back in order, so the earlier ones come out before the refused one can.
    if (!started.running.empty())
      for (Batch& earlier : in_flight_) finish(earlier);
    for (const Group& group : started.running) group.compiled->executable().collect();
    throw;
  }

  started.results.resize(inputs.size());
  for (const Input& input : inputs) {
    const Frame& frame = input.slot.frame;
    started.crops.push_back({input.slot.region, {frame.upright_width(), frame.upright_height()}});
  }
  in_flight_.push_back(std::move(started));
}

std::vector<Result> Engine::collect() {
  if (in_flight_.empty()) throw Error("there is nothing to collect: submit a batch first");
  Batch oldest = std::move(in_flight_.front());
  in_flight_.pop_front();
  finish(oldest);
  return std::move(oldest.results);
}

Result Engine::run(const hal::Slot& slot) {
  if (in_flight() > 0) throw Error("a batch is in flight: collect it first");
  submit({Input{slot}});
  return std::move(collect().front());
}

void Engine::finish(Batch& batch) {
  for (const Group& group : std::exchange(batch.running, {})) {
    group.compiled->executable().doze();
    // This is time that the host would spend waiting, and a scene seldom changes much.
    for (const std::size_t slot : group.slots) make_room(last_boxes_, batch.results[slot]);
    const auto fill = [&](std::size_t index, const hal::SampleResult& sample, hal::BoxSpan boxes) {
      const std::size_t slot = group.slots[index];
      if (options_.task == Task::detect)
        fill_result(sample, boxes, batch.crops[slot], group.compiled->size(), batch.results[slot]);
    };
    group.compiled->executable().collect_in_place(std::cref(fill));
    for (std::size_t i = 0; i < group.slots.size(); ++i) {
      const std::size_t slot = group.slots[i];
      Result& result = batch.results[slot];
      if (options_.task != Task::measure) result.tensors = group.compiled->read_all(static_cast<int>(i));
      if (options_.task != Task::classify) continue;
      result =
          classify(result.tensors[0].values, gives_probabilities_, model_.classes, batch.crops[slot].region);
      if (result.status != Status::ok) result.error = overflow_message();
    }
  }
}

void Engine::fill_result(const hal::SampleResult& sample, hal::BoxSpan boxes, const Crop& crop, Size input,
                         Result& result) {
  if (sample.overflowed) {
    result = {};
    result.status = Status::overflowed;
    result.error = overflow_message();
    return;
  }
  last_boxes_ = boxes.size;
  ++counts_.frames;
  counts_.candidates += sample.candidates;
  // Without NMS, as in the quantiser's trials, this cap drops only what would not be reported anyway.
  const hal::Suppression& nms = model_.head->suppression;
  if (nms.enabled && sample.candidates > nms.max_candidates && counts_.capped++ == 0)
    log::warn("a frame has {} candidates that score above {}, and only the best {} take part in NMS",
              sample.candidates, model_.score, nms.max_candidates);

  result.truncated = boxes.size > static_cast<std::size_t>(nms.max_detections);
  if (result.truncated) {
    --boxes.size;
    if (counts_.truncated++ == 0 && options_.warn_of_truncation)
      log::warn(
          "{}: a frame has more than {} detections, and only the best {} are kept, down to a score of {:.2f}"
          ". To keep more, raise max-detections",
          model_.path, nms.max_detections, nms.max_detections, boxes.end()[-1].score);
  } else if (sample.truncated) {
    result.truncated = true;
    if (counts_.truncated++ == 0)
      log::warn("{}: a frame's masks cover it so many times over that only the best {} are kept", model_.path,
                boxes.size);
  }
  place_instances(sample, boxes,
                  hal::frames::place(crop.region, input.width, input.height, model_.preprocessing.fit), crop,
                  result);
}

std::string Engine::overflow_message() const {
  return fmt::format("{} gave an infinity or a NaN: {}", model_.path,
                     backend().choice().fp16 ? "its numbers overflow FP16, so use precision fp32"
                                             : "check its weights, and the mean and scale options");
}

std::vector<Result> Engine::infer(const std::vector<FloatTensor>& inputs) {
  if (options_.task != Task::infer) throw Error("this engine takes frames, not tensors");
  if (const Size size = size_needed_by(inputs, model_); size != input_size_of(model_)) {
    set_input_size(model_, size.width, size.height);
    plans_.clear();
  }
  const int samples = count_samples(inputs, model_);
  const int at_once = std::min(samples, model_.options.batch.value_or(kDefaultBatchLimit));
  if (plans_.empty() || at_once > batch()) {
    plans_.clear();
    target_.compile.batch = at_once;
  }
  CompiledModel& compiled = *own_plan().compiled;
  precision_ = compiled.precision();

  std::vector<Result> results(samples);
  for (int first = 0; first < samples; first += at_once) {
    const int count = std::min(at_once, samples - first);
    for (int sample = 0; sample < count; ++sample)
      for (std::size_t i = 0; i < inputs.size(); ++i)
        compiled.write(i, sample,
                       inputs[i].values.data() + inputs[i].values.size() / samples * (first + sample));
    compiled.executable().run(count);
    for (int sample = 0; sample < count; ++sample)
      results[first + sample].tensors = compiled.read_all(sample);
  }
  return results;
}

std::vector<float> Engine::read(std::size_t output, int slot, Order order) {
  return own_plan().compiled->read(output, slot, order);
}

void Engine::warm_up() {
  Image trial(64, 48);
  for (std::size_t i = 0; i < trial.pixels.size(); ++i)
    trial.pixels[i] = static_cast<std::uint8_t>(64 + i % 128);
  executable().submit({to_frame(std::move(trial))});
  for (const hal::SampleResult& sample : executable().collect())
    if (sample.overflowed) throw Error(overflow_message());
}

}  // namespace saccade::engine
