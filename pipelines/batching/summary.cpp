#include "pipelines/batching/summary.h"
#include "base/join.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

namespace saccade::batching {

std::string text_lines(const std::string& source, const FrameResult& result) {
  std::map<std::string, int> counts;
  std::size_t widest = 0;
  for (const Detection& found : result.detections) {
    ++counts[result.label(found)];
    widest = std::max(widest, result.label(found).size());
  }
  std::vector<std::string> objects;
  for (const auto& [label, count] : counts) objects.push_back(fmt::format("{} {}", count, label));
  if (!result.still && counts.empty()) return "";
  if (!result.still)
    return fmt::format("{} frame {} at {:.2f} s: {}\n", source, result.index, result.pts_ms / 1000,
                       join(objects));
  std::string text = fmt::format("{}: {}\n", source, counts.empty() ? "nothing" : join(objects));
  for (const Detection& found : result.detections)
    text += fmt::format("  {:<{}}  {:.2f}  [{:.0f}, {:.0f}, {:.0f}, {:.0f}]\n", result.label(found), widest,
                        found.score, found.x1, found.y1, found.x2, found.y2);
  return text;
}

/// A detector that is short of frames runs small batches and so is never idle. Only the queues tell.
const char* slowest_stage(const std::vector<CameraStatus>& cameras, const ModelStatus& model) {
  double reading_s = 0;
  double blocked_s = 0;
  std::int64_t drops = 0;
  bool live = true;
  for (const CameraStatus& camera : cameras) {
    live &= camera.live;
    drops += camera.drops;
    reading_s += camera.live ? 0 : camera.reading_s;
    blocked_s += camera.live ? 0 : camera.blocked_s;
  }
  const bool losing = drops * 100 > model.frames;
  if (!losing && live) return "the camera";
  if (!losing && reading_s > blocked_s) return "decoding";
  return model.delivering_s > model.detecting_s ? "output" : "detection";
}

std::string summary(const std::vector<CameraStatus>& cameras, const ModelStatus& model, std::int64_t frames,
                    double seconds) {
  std::set<std::string> decoders;
  std::int64_t copies = 0;
  std::int64_t drops = 0;
  for (const CameraStatus& camera : cameras) {
    if (!camera.decoder.empty()) decoders.insert(camera.decoder);
    copies += camera.copies;
    drops += camera.drops;
  }
  return fmt::format(
      "{} frames in {:.2f} s, {:.1f} frames a second{}; decoder: {}; {} copied; slowest stage: {}", frames,
      seconds, static_cast<double>(frames) / seconds, drops > 0 ? fmt::format(", {} dropped", drops) : "",
      fmt::join(decoders, ", "),
      copies > 0 ? fmt::format("{} frames", std::min(copies, frames)) : "no frames",
      slowest_stage(cameras, model));
}

}  // namespace saccade::batching
