// MOTChallenge's text format: frame, id, left, top, width, height, score, and columns that we pass over.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "saccade/detector.h"

namespace saccade::tracking {

/// By frame number.
using MotDetections = std::map<std::int64_t, Detections>;

/// Rows may come in any order. Throws InputError with the file and the line.
MotDetections read_mot(const std::string& path);

/// The rows of the confirmed tracks, each from its first sighting, in order of frame and id.
std::string track_mot(const MotDetections& frames, double fps, float score);

}  // namespace saccade::tracking
