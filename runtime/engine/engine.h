// The inside of a Detector, for saccade's own programs.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "runtime/engine/target.h"
#include "saccade/detector.h"

namespace saccade {

/// What the installed header keeps from the library's users.
struct DetectorAccess {
  using Engine = Detector::Engine;
  /// Plans `model` for a target that the caller has chosen.
  static Detector open(Model model, Target target);
  static const Engine& engine(const Detector& detector) { return *detector.engine_; }
};
using DetectorEngine = DetectorAccess::Engine;

class Detector::Engine {
 public:
  /// Totals over the frames collected so far.
  struct Counts {
    std::int64_t frames = 0;
    std::int64_t candidates = 0;
    std::int64_t capped = 0;  ///< Frames with more candidates than NMS takes. The first is logged.
  };

  /// Throws InputError where the model has no head or no weights.
  Engine(Model model, Target target);

  /// As Detector's. `collect` throws Error where the head held an infinity or a NaN; that batch is lost, and
  /// the engine goes on working.
  void submit(const std::vector<Frame>& frames);
  std::vector<Detections> collect();
  void reshape(int width, int height, int batch);

  int in_flight() const { return static_cast<int>(in_flight_.size()); }
  int batch() const { return target_.compile.batch; }
  int input_width() const;
  int input_height() const;
  /// That of most multiplies: "fp32", "fp16", "int8" or "1bit".
  const std::string& precision() const { return precision_; }
  const Counts& counts() const { return counts_; }

  const Model& model() const { return model_; }
  hal::Backend& backend() const { return *target_.backend; }
  /// For its steps, memory and profile.
  hal::Executable& executable() const { return *executable_; }

 private:
  struct Size {
    int width, height;
  };

  void compile(const Model& model, const hal::CompileOptions& options);
  Detections place(const hal::SampleResult& result, Size source) const;
  void account(const hal::SampleResult& result);

  Model model_;
  Target target_;
  std::unique_ptr<hal::Executable> executable_;
  std::string precision_;
  std::deque<std::vector<Size>> in_flight_;  ///< Each frame's upright size.
  Counts counts_;
};

}  // namespace saccade
