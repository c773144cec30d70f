// The pipeline's counters.
#pragma once

#include <array>
#include <cstdint>
#include <string>

namespace saccade {

enum class CameraState {
  connecting,    ///< No frame yet.
  streaming,     ///< Frames are coming.
  reconnecting,  ///< A live camera is down, and is being retried.
  ended,         ///< A file whose every result has been delivered.
  failed,        ///< A file that could not be read to its end.
};

const char* to_string(CameraState state);

/// From capture (for a file, from decoding) to the result.
struct Latency {
  static constexpr std::array<double, 10> kBoundsMs = {5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000};

  /// Not cumulative. Each counts those up to its bound, and the last those past every bound.
  std::array<std::int64_t, kBoundsMs.size() + 1> counts{};
  double sum_ms = 0;
  double recent_ms = 0;  ///< A moving average.
};

struct CameraStatus {
  std::string name;
  std::string model;
  CameraState state = CameraState::connecting;
  bool live = false;
  std::string error;       ///< Why it is reconnecting or has failed. It holds no password.
  bool bad_input = false;  ///< A file, or an image of a folder, was at fault: exit 2.
  std::string decoder;     ///< Such as "nvh264dec", or "none" for raw video.
  std::string route;       ///< How pixels reach the detector, in words.
  int width = 0;
  int height = 0;
  double fps = 0;  ///< Results a second, lately.

  std::int64_t total = 0;       ///< The frames that a file is expected to hold; 0 when that is not known.
  std::int64_t frames = 0;      ///< Detected and delivered.
  std::int64_t still = 0;       ///< Delivered with the last detections again, since nothing had moved.
  std::int64_t skipped = 0;     ///< Left out to keep to `fps`.
  std::int64_t drops = 0;       ///< Lost because the detector was behind, or overflowed.
  std::int64_t reconnects = 0;  ///< Attempts to open it, after the first.
  std::int64_t copies = 0;      ///< Frames whose pixels were copied on the way to the detector.
  Latency latency;

  double reading_s = 0;  ///< Time spent waiting for the decoder.
  double blocked_s = 0;  ///< Time that a file waited for the detector.
};

struct ModelStatus {
  std::string name;
  int batch = 0;  ///< The most frames in one.
  std::int64_t batches = 0;
  std::int64_t frames = 0;
  std::int64_t truncated = 0;   ///< Frames with more detections than the model keeps.
  std::int64_t overflowed = 0;  ///< Frames with no result, for an infinity or a NaN in the head.
  /// How its thread's time divides: waiting for frames, in the detector, and in `on_result`.
  double starved_s = 0;
  double detecting_s = 0;
  double delivering_s = 0;
};

}  // namespace saccade
