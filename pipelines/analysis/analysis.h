// What the service does with detections before it reports them: tracks, zones and lines, clips, the page.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "pipelines/config/config.h"
#include "pipelines/core/packet.h"
#include "pipelines/core/result.h"
#include "pipelines/http/router.h"
#include "pipelines/stages/rules/event.h"

namespace saccade::analysis {

struct Findings {
  std::vector<std::int64_t> track_ids;  ///< One for each detection that remains; 0 where it has no track.
  std::vector<rules::Event> events;
};

/// One for the life of the service. Destroying it completes its files.
class Analysis {
 public:
  virtual ~Analysis() = default;

  /// At the start and at each reload, on the main thread, while the other methods are being called. It comes
  /// before a new camera's first result and after a removed camera's `finish`. Cameras whose settings are
  /// the same keep their tracks. The state and clip directories exist and can be written.
  virtual void configure(const config::Config& config) = 0;

  /// On a model's thread, in order for each camera; calls for different cameras may overlap. Removes from
  /// `result` the detections that are masked or do not score above `score`.
  virtual Findings analyse(FrameResult& result, float score) = 0;

  /// As `Pipeline::Callbacks::on_packet`.
  virtual void on_packet(const std::string& camera, const Packet& packet) = 0;

  /// The camera's file has ended, or it is being removed or opened anew, or the service is stopping. Returns
  /// the events that close its tracks. A later result for it starts again from `pts_ms` 0. It may be called
  /// twice in a row.
  virtual std::vector<rules::Event> finish(const std::string& camera) = 0;

  /// About once a second, on the main thread. Returns the events of cameras that have fallen silent.
  virtual std::vector<rules::Event> tick() = 0;

  virtual http::Routes routes() = 0;
};

std::unique_ptr<Analysis> make_analysis();

}  // namespace saccade::analysis
