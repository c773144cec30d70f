// What the pipeline found in one frame, and its line of JSON.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "pipelines/core/details.h"
#include "runtime/engine/instances.h"

namespace saccade {

struct FrameResult : Instances {
  std::string camera;
  std::int64_t index = 0;  ///< Counts decoded frames, so a dropped one leaves a gap.
  /// A file's own time, or for a live camera the time since its first frame. It never falls, not even across
  /// a reconnect.
  double pts_ms = 0;
  /// When it was captured. For a file, when the file was opened plus `pts_ms`.
  std::chrono::system_clock::time_point time;
  bool live = false;
  /// For a local source: which image or video, and the frame's place within it.
  std::string file;
  std::int64_t file_index = 0;
  double file_pts_ms = 0;
  bool still = false;  ///< `file` is an image. Images follow each other at 25 a second.
  int width = 0;       ///< Upright, as the boxes are.
  int height = 0;
  float pixel_aspect = 1;  ///< Upright too: see `hal::Region`.
  /// In any memory: read it with `hal::snapshot`. Decoders and cameras have few buffers, so let go of a copy
  /// within a few frames' time.
  Frame frame;
  std::shared_ptr<const std::vector<std::string>> labels;  ///< Of the model that made `detections`.
  std::vector<Details> details;  ///< For each detection; empty without second models.
  Detections blurred;            ///< The boxes that no picture of this frame may show.
  bool repeated = false;         ///< Nothing had moved, so the detections are those of the frame before.
  bool behind = false;  ///< Its camera has lately lost frames to overload, so other work should yield.

  const std::string& label(const Detection& detection) const { return labels->at(detection.class_id); }

  /// Keeps the detections at these positions, in this order, with all that they carry. It is the only right
  /// way to drop or reorder detections.
  void keep(const std::vector<std::size_t>& positions) {
    engine::keep(*this, positions);
    engine::keep_entries(details, positions);
  }
};

/// A detection's numbers as all JSON gives them: the score to four decimals, and the box to two.
struct RoundedDetection {
  explicit RoundedDetection(const Detection& detection);

  double score;
  std::array<double, 4> box;
};

/// On one line. Bytes that are not UTF-8 become U+FFFD.
std::string json_text(const nlohmann::ordered_json& value);

/// Adds the fields of `detect --json`. `track_ids` is empty or has one for each detection, where 0 or less is
/// written as null.
void add_fields(std::string_view source, const FrameResult& result,
                const std::vector<std::int64_t>& track_ids, nlohmann::ordered_json& object);

/// The line of `detect --json`, with no newline.
std::string json_line(std::string_view source, const FrameResult& result);

}  // namespace saccade
