// Scores a detector on annotated images.
#pragma once

#include <cstdint>
#include <optional>

#include "runtime/engine/engine.h"
#include "runtime/eval/annotations.h"
#include "runtime/graph/model.h"
#include "runtime/image/frame_source.h"
#include "runtime/tiling/layout.h"

namespace saccade::eval {

/// Makes a model that has a head keep what COCO's measure looks at: the best 100 of every class over 0.005.
void keep_for_evaluation(Model& model);

struct Evaluation {
  Accuracy accuracy;                         ///< `per_class` is by category.
  std::optional<Accuracy> masks, keypoints;  ///< Where both the model and the annotations have them.
  std::int64_t images = 0;
  std::int64_t unreadable = 0;  ///< Images that are missing or broken. They are left out, and logged.
};

/// `categories` is the result of `match_categories`. Those that no class has are left out.
Evaluation evaluate(engine::Engine& detector, const Annotations& annotations,
                    const std::vector<int>& categories, const ProgressCallback& progress = {},
                    const tiling::Layout& layout = {});

}  // namespace saccade::eval
