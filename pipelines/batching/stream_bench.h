// `bench --input VIDEO --streams N`: will N such cameras fit?
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "saccade/detector.h"

namespace saccade::batching {

struct StreamBench {
  int streams = 0;
  int repeats = 0;  ///< How often each stream played the video.
  std::string decoder;
  std::string route;
  std::string slowest_stage;
  double video_fps = 0;   ///< The video's own rate: what one camera needs.
  double decode_fps = 0;  ///< Of all streams together, with no detector, from first frame to last.
  double fps = 0;         ///< The same, with the detector.
  double seconds = 0;
  double mean_batch = 0;
  std::int64_t frames = 0;
  std::int64_t lost = 0;
  std::int64_t copies = 0;
  /// Frames whose boxes differ from a solo run's by more than 0.5 pixel or 0.01 of score.
  std::int64_t mismatches = 0;
};

/// Plays `video` alone; then on `streams` streams, decoding only; then on as many with the detector. The
/// video is repeated so that those two runs last at least `seconds`.
StreamBench bench_streams(const std::shared_ptr<engine::Engine>& detector, const std::string& video,
                          int streams, double seconds = 10);

/// One JSON object, and a few lines for people. Neither ends in a newline.
std::string to_json(const StreamBench& bench);
std::string to_text(const StreamBench& bench);

}  // namespace saccade::batching
