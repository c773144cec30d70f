#include "runtime/eval/evaluate.h"

#include <deque>
#include <set>
#include <utility>

#include "base/input_file.h"
#include "base/log.h"
#include "hal/device/backend.h"
#include "runtime/eval/shape_scores.h"
#include "runtime/image/image.h"
#include "runtime/tiling/merge.h"

namespace saccade::eval {
namespace {

constexpr std::int64_t kErrorsLogged = 10;

class Evaluator {
 public:
  Evaluator(engine::Engine& detector, const Annotations& annotations, const std::vector<int>& categories,
            const tiling::Layout& layout)
      : detector_(detector),
        annotations_(annotations),
        categories_(categories),
        layout_(layout),
        scored_(categories.begin(), categories.end()),
        shapes_(*detector.model().head, annotations) {}

  /// A GPU works on one batch while the next is being decoded.
  void add(const AnnotatedImage& image) {
    try {
      frames_.push_back(read_image(image.path));
    } catch (const InputError& error) {
      if (++result_.unreadable <= kErrorsLogged) log::error("{}", error.what());
      return;
    }
    truths_.push_back(
        {image.path, frames_.back().width, frames_.back().height, truth_of(image, frames_.back())});
    if (layout_.is_tiled())
      return score(tiling::detect(detector_, std::exchange(frames_, {}).front(), layout_));
    if (frames_.size() == static_cast<std::size_t>(detector_.batch())) submit();
  }

  Evaluation finish() {
    if (!frames_.empty()) submit();
    while (in_flight_ > 0) collect();
    result_.accuracy = precision_.result();
    result_.masks = shapes_.masks();
    result_.keypoints = shapes_.keypoints();
    return result_;
  }

 private:
  struct Truth {
    std::string path;
    int width, height;
    std::vector<GroundTruth> objects;
  };

  std::vector<GroundTruth> truth_of(const AnnotatedImage& image, const Frame& frame) {
    const bool differs = image.width > 0 && (image.width != frame.width || image.height != frame.height);
    if (differs && !std::exchange(warned_of_size_, true))
      log::warn("{} is {}x{}, but its annotations say {}x{}: its boxes, and those of others, may not fit it",
                image.path, frame.width, frame.height, image.width, image.height);
    const double x = annotations_.normalised ? frame.width : 1,
                 y = annotations_.normalised ? frame.height : 1;
    std::vector<GroundTruth> truth;
    for (const GroundTruth& box : image.objects)
      if (scored_.count(box.class_id) != 0)
        truth.push_back({box.class_id, box.x1 * x, box.y1 * y, box.x2 * x, box.y2 * y, box.crowd, box.shape});
    return truth;
  }

  void submit() {
    std::vector<engine::Input> inputs;
    for (const Frame& frame : std::exchange(frames_, {}))
      inputs.push_back(
          {{frame, tiling::region_of(layout_.roi, {frame.upright_width(), frame.upright_height()})}});
    detector_.submit(inputs);
    if (++in_flight_ == hal::Executable::kMaxInFlight) collect();
  }

  void collect() {
    --in_flight_;
    for (engine::Result& result : detector_.collect()) score(std::move(result));
  }

  void score(engine::Result result) {
    Instances found = engine::instances_of(std::move(result));
    // What has no category becomes class -1, which has no ground truth and so is not scored.
    for (Detection& detection : found.detections) detection.class_id = categories_.at(detection.class_id);
    const Truth& truth = truths_.front();
    precision_.add(truth.objects, found.detections);
    in_file(annotations_.path + ": " + truth.path,
            [&] { shapes_.add(truth.objects, found, truth.width, truth.height); });
    truths_.pop_front();
    ++result_.images;
  }

  engine::Engine& detector_;
  const Annotations& annotations_;
  const std::vector<int>& categories_;
  const tiling::Layout& layout_;
  const std::set<int> scored_;
  ShapeScores shapes_;
  std::vector<Frame> frames_;
  std::deque<Truth> truths_;  ///< Of the frames in flight, and then of `frames_`.
  int in_flight_ = 0;
  bool warned_of_size_ = false;
  AveragePrecision precision_;
  Evaluation result_;
};

}  // namespace

void keep_for_evaluation(Model& model) {
  model.score = kEvaluationScore;
  model.classes.clear();
  model.head.value().suppression.across_classes = false;
  model.head->suppression.max_detections = kEvaluationDetections;
}

Evaluation evaluate(engine::Engine& detector, const Annotations& annotations,
                    const std::vector<int>& categories, const ProgressCallback& progress,
                    const tiling::Layout& layout) {
  Evaluator evaluator(detector, annotations, categories, layout);
  std::int64_t done = 0;
  for (const AnnotatedImage& image : annotations.images) {
    evaluator.add(image);
    if (progress) progress("evaluating", ++done, static_cast<std::int64_t>(annotations.images.size()));
  }
  return evaluator.finish();
}

}  // namespace saccade::eval
