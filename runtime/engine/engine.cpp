#include "runtime/engine/engine.h"

#include <algorithm>

#include "base/input_file.h"
#include "base/log.h"
#include "hal/frames/layout.h"

namespace saccade {

Detector DetectorAccess::open(Model model, Target target) {
  return Detector(std::make_unique<Engine>(std::move(model), std::move(target)));
}

Detector::Engine::Engine(Model model, Target target) : model_(std::move(model)), target_(std::move(target)) {
  require_weights(model_);
  compile(model_, target_.compile);
}

void Detector::Engine::compile(const Model& model, const hal::CompileOptions& options) {
  const plan::Plan plan = plan::plan_model(model, plan_options(target_));
  executable_ = in_file(model.path, [&] { return target_.backend->compile(plan.program, options); });
  precision_ = plan::precision_of(plan.program);
}

int Detector::Engine::input_width() const {
  return static_cast<int>(model_.graph.shape(model_.graph.inputs[0])[3]);
}

int Detector::Engine::input_height() const {
  return static_cast<int>(model_.graph.shape(model_.graph.inputs[0])[2]);
}

/// The old plan stays until the new one is whole, so a refusal leaves the detector as it was.
void Detector::Engine::reshape(int width, int height, int batch) {
  if (!in_flight_.empty()) throw Error("a detector cannot be reshaped while a batch is in flight");
  if (batch < 1 || batch > kMaxBatch)
    throw InputError(fmt::format("batch is {}, but must be from 1 to {}", batch, kMaxBatch));
  Model model = model_;
  if (width != input_width() || height != input_height()) set_input_size(model, width, height);
  hal::CompileOptions options = target_.compile;
  options.batch = batch;
  compile(model, options);
  model_ = std::move(model);
  target_.compile = options;
}

void Detector::Engine::submit(const std::vector<Frame>& frames) {
  if (frames.empty() || frames.size() > static_cast<std::size_t>(batch()))
    throw InputError(fmt::format("a batch of {} frames was submitted, and this detector takes from 1 to {}",
                                 frames.size(), batch()));
  if (in_flight() == hal::Executable::kMaxInFlight)
    throw Error("two batches are in flight already: collect one first");
  std::vector<Size> sizes;
  sizes.reserve(frames.size());
  for (const Frame& frame : frames) sizes.push_back({frame.upright_width(), frame.upright_height()});
  executable_->submit(frames);
  in_flight_.push_back(std::move(sizes));
}

std::vector<Detections> Detector::Engine::collect() {
  if (in_flight_.empty()) throw Error("there is nothing to collect: submit a batch first");
  const std::vector<Size> sizes = std::move(in_flight_.front());
  in_flight_.pop_front();
  const std::vector<hal::SampleResult> results = executable_->collect();
  std::vector<Detections> detections;
  detections.reserve(sizes.size());
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    account(results[i]);
    detections.push_back(place(results[i], sizes[i]));
  }
  return detections;
}

void Detector::Engine::account(const hal::SampleResult& result) {
  if (result.overflowed)
    throw Error(fmt::format("{} gave an infinity or a NaN: {}", model_.path,
                            backend().choice().fp16 ? "its numbers overflow FP16, so use precision fp32"
                                                    : "check its weights, and the mean and scale options"));
  ++counts_.frames;
  counts_.candidates += result.candidates;
  // Without NMS, as in the quantiser's trials, the cap drops only what would not be reported anyway.
  const hal::Suppression& nms = model_.head->suppression;
  if (nms.enabled && result.candidates > nms.max_candidates && counts_.capped++ == 0)
    log::warn("a frame has {} candidates that score above {}, and only the best {} take part in NMS",
              result.candidates, model_.score, nms.max_candidates);
}

/// A box that lies wholly in the padding has nothing left once it is clipped, and is dropped.
Detections Detector::Engine::place(const hal::SampleResult& result, Size source) const {
  Frame frame;
  frame.width = source.width;
  frame.height = source.height;
  const hal::Placement placement =
      hal::frames::place(frame, input_width(), input_height(), model_.preprocessing.fit);
  // A box's four numbers go together: one by one, a crowded batch spends longer here than in its slowest
  // layer.
  using Four = float __attribute__((vector_size(16)));
  const auto twice = [](int x, int y) {
    return Four{static_cast<float>(x), static_cast<float>(y), static_cast<float>(x), static_cast<float>(y)};
  };
  const Four start = twice(placement.x, placement.y), size = twice(placement.width, placement.height);
  const Four limit = twice(source.width, source.height), zero{};
  Detections detections(result.boxes.size());
  std::size_t kept = 0;
  for (const hal::Box& found : result.boxes) {
    Four box = (Four{found.x1, found.y1, found.x2, found.y2} - start) * limit / size;
    box = box > zero ? box : zero;
    box = box < limit ? box : limit;
    if (box[2] > box[0] && box[3] > box[1])
      detections[kept++] = {found.class_id, found.score, box[0], box[1], box[2], box[3]};
  }
  detections.resize(kept);
  return detections;
}

}  // namespace saccade
