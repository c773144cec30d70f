// Boxes and labels, drawn on their frame.
#pragma once

#include "pipelines/core/result.h"
#include "runtime/image/image.h"

namespace saccade::drawing {

/// The frame, upright and scaled to this size, with its detections. Each class keeps one colour.
Image annotate(const FrameResult& result, int width, int height);

}  // namespace saccade::drawing
