#include "runtime/eval/shape_scores.h"

#include "base/log.h"
#include "runtime/eval/likeness.h"

namespace saccade::eval {
namespace {

template <class Test>
const GroundTruth* find_object(const Annotations& annotations, Test test) {
  for (const AnnotatedImage& image : annotations.images)
    for (const GroundTruth& object : image.objects)
      if (test(object)) return &object;
  return nullptr;
}

bool has_true_mask(const GroundTruth& object) { return object.shape && object.shape->has_mask(); }

bool keypoints_fit(const HeadExtras& extras, const Annotations& annotations) {
  const auto points = static_cast<std::size_t>(extras.numbers.count / extras.coding.point_numbers);
  const GroundTruth* misfit = find_object(annotations, [&](const GroundTruth& object) {
    return has_labelled_keypoints(object) && object.shape->keypoints.size() != 3 * points;
  });
  if (misfit != nullptr)
    log::warn("{} has objects of {} keypoints, and the model gives {}, so only boxes are scored",
              annotations.path, misfit->shape->keypoints.size() / 3, points);
  return misfit == nullptr && find_object(annotations, has_labelled_keypoints) != nullptr;
}

}  // namespace

ShapeScores::ShapeScores(const Head& head, const Annotations& annotations) {
  using Kind = hal::ExtraCoding::Kind;
  if (has_extras(head, Kind::mask) && find_object(annotations, has_true_mask) != nullptr) masks_.emplace();
  if (has_extras(head, Kind::keypoints) && keypoints_fit(*head.levels[0].extras, annotations))
    keypoints_.emplace();
}

void ShapeScores::add(const std::vector<GroundTruth>& truth, const Instances& found, int width, int height) {
  if (masks_) add_masks(truth, found, width, height);
  if (keypoints_) add_keypoints(truth, found);
}

void ShapeScores::add_masks(std::vector<GroundTruth> truth, const Instances& found, int width, int height) {
  std::vector<engine::MaskEdges> true_edges;
  for (GroundTruth& object : truth) {
    object.unlabelled = !has_true_mask(object);
    true_edges.push_back(edges_of(object, width, height));
  }
  std::vector<std::optional<engine::MaskEdges>> edges(
      found.masks.size());  // Most are of a class that is absent.
  masks_->add(truth, found.detections, kEvaluationDetections, [&](std::size_t detection, std::size_t object) {
    if (!edges[detection]) edges[detection] = engine::edges_of(found.masks[detection], height);
    return mask_overlap(*edges[detection], true_edges[object], truth[object].crowd);
  });
}

void ShapeScores::add_keypoints(std::vector<GroundTruth> truth, const Instances& found) {
  for (GroundTruth& object : truth) object.unlabelled = !has_labelled_keypoints(object);
  keypoints_->add(truth, found.detections, kEvaluationPoses, [&](std::size_t detection, std::size_t object) {
    return keypoint_similarity(found.keypoints[detection], truth[object]);
  });
}

std::optional<Accuracy> ShapeScores::masks() const {
  return masks_ ? std::optional(masks_->result()) : std::nullopt;
}

std::optional<Accuracy> ShapeScores::keypoints() const {
  return keypoints_ ? std::optional(keypoints_->result()) : std::nullopt;
}

}  // namespace saccade::eval
