// Runs a model. Detector, Network, the pipeline, the quantiser and every command go through it.
#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "runtime/engine/boxes.h"
#include "runtime/engine/compiled_model.h"
#include "runtime/engine/result.h"

namespace saccade::engine {

enum class Task {
  detect,    ///< Frames to detections, and to the tensors that `Options::tensors` names.
  classify,  ///< Frames to one detection each, which fills its region: see classifier.h.
  extract,   ///< Frames to the graph's outputs. The head is not decoded.
  measure,   ///< The same, but the outputs wait for `Engine::read`, since there may be hundreds of megabytes.
  infer,     ///< Tensors to the graph's outputs, at the tensors' size and batch.
};

struct Options {
  Task task = Task::detect;
  /// For `detect`: those of the graph's outputs to return too. `LoadOptions::keep` makes a tensor an output.
  std::vector<std::string> tensors;
  /// Runs each stream of frames on an input of its own shape, without a letterbox's padding. A model that was
  /// given a `size`, or cannot take another, keeps its own.
  bool trim_padding = false;
  bool warn_of_truncation = true;  ///< False where only the best detections are wanted anyway.
};

/// Use it from one thread at a time.
class Engine {
 public:
  /// Each size of input has its own memory, so only this many trimmed ones are planned at a time. Streams of
  /// further shapes run at the model's own size.
  static constexpr std::size_t kMaxTrimmedSizes = 4;
  /// A size that has not served for this long makes way when another is needed.
  static constexpr std::chrono::minutes kIdle{1};

  /// Totals over the frames collected so far. The first that is capped or truncated is logged.
  struct Counts {
    std::int64_t frames = 0;
    std::int64_t candidates = 0;
    std::int64_t capped = 0;  ///< Frames with more candidates than NMS takes.
    std::int64_t truncated = 0;
  };

  /// Throws InputError where the model has no weights, or does not suit the task.
  Engine(Model model, Target target, Options options = {});

  /// Starts on up to `batch()` frames or regions, of any sizes and formats. Two batches may be in flight, or
  /// one where there are tensors to read. A frame's result does not depend on the others of its batch.
  void submit(const std::vector<Input>& inputs);
  /// Waits for the oldest batch in flight.
  std::vector<Result> collect();
  /// One frame or region, while nothing is in flight.
  Result run(const hal::Slot& slot);

  /// For `infer`: one tensor for each input, and a result for each sample that they stack.
  std::vector<Result> infer(const std::vector<FloatTensor>& inputs);

  /// For `measure`: the graph's output at that position, for a slot of the batch last collected.
  std::vector<float> read(std::size_t output, int slot, Order order);

  /// Runs a generated picture, and throws Error where that fails. It leaves no trace in the counts.
  void warm_up();

  /// Plans again for another size and batch, while nothing is in flight. A refusal changes nothing.
  void reshape(Size size, int batch);

  int in_flight() const { return static_cast<int>(in_flight_.size()); }
  int batch() const { return target_.compile.batch; }
  /// That of most multiplies: "fp32", "fp16", "int8" or "1bit". For `infer`, once it has run.
  const std::string& precision() const { return precision_; }
  const Counts& counts() const { return counts_; }
  /// The sizes of input that hold memory now.
  std::vector<Size> planned_sizes() const;

  const Model& model() const { return model_; }
  hal::Backend& backend() const { return *target_.backend; }
  /// That of the model's own size, for its steps, memory and profile.
  hal::Executable& executable() { return own_plan().compiled->executable(); }

 private:
  using Clock = std::chrono::steady_clock;

  struct Planned {
    std::shared_ptr<CompiledModel> compiled;
    std::optional<Clock::time_point> last_served;
  };

  /// The slots of a batch that share a size of input.
  struct Group {
    std::shared_ptr<CompiledModel> compiled;
    std::vector<std::size_t> slots;
  };

  struct Batch {
    std::vector<Crop> crops;  ///< Each slot's.
    std::vector<Group> running;
    std::vector<Result> results;
  };

  std::shared_ptr<CompiledModel> compile(Model model, const Target& target) const;
  Planned& own_plan();
  /// Null where the model's own size must serve.
  Planned* trimmed_plan(Size picture);
  static bool is_idle(const Planned& planned);
  std::vector<Group> group_by_size(const std::vector<Input>& inputs);

  void finish(Batch& batch);
  void fill_result(const hal::SampleResult& sample, hal::BoxSpan boxes, const Crop& crop, Size input,
                   Result& result);
  std::string overflow_message() const;

  Model model_;
  Target target_;
  Options options_;
  int stride_ = 0;  ///< The network's largest; 0 where padding is not trimmed.
  std::map<Size, Planned> plans_;
  std::set<Size> refused_sizes_;
  bool gives_probabilities_ = false;  ///< For `classify`.
  std::string precision_;
  std::deque<Batch> in_flight_;
  Counts counts_;
  std::size_t last_boxes_ = 0;  ///< Of the last frame.
};

}  // namespace saccade::engine
