// Results and counters, in words.
#pragma once

#include "pipelines/core/result.h"
#include "pipelines/core/status.h"

namespace saccade::batching {

/// An image gets a line for each detection, and a video's frame one line of counts, or none if it is empty.
std::string text_lines(const std::string& source, const FrameResult& result);

/// "decoding", "detection", "output", or for live cameras that lose nothing, "the camera".
const char* slowest_stage(const std::vector<CameraStatus>& cameras, const ModelStatus& model);

/// One line: the rate, the decoders, the copies and the slowest stage.
std::string summary(const std::vector<CameraStatus>& cameras, const ModelStatus& model, std::int64_t frames,
                    double seconds);

}  // namespace saccade::batching
