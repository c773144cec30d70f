// How like a true object a found mask or pose is, as COCO measures it.
#pragma once

#include <vector>

#include "runtime/engine/run_lengths.h"
#include "runtime/eval/average_precision.h"

namespace saccade::eval {

/// What COCO's keypoint measure looks at of each image.
constexpr int kEvaluationPoses = 20;

/// A true object's pixels in a picture of this size. Throws InputError where its runs are for another size.
engine::MaskEdges edges_of(const GroundTruth& truth, int width, int height);

/// IoU; but against a crowd, the share of the found mask that lies inside it.
double mask_overlap(const engine::MaskEdges& found, const engine::MaskEdges& truth, bool crowd);

bool has_labelled_keypoints(const GroundTruth& truth);

/// OKS. COCO's tolerances are for its 17 points; any other set has 1 over their count for each.
double keypoint_similarity(const std::vector<Keypoint>& found, const GroundTruth& truth);

}  // namespace saccade::eval
