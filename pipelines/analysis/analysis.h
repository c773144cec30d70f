// What the service does with detections before it reports them: a chain of stages for each camera, and what
// those share.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "pipelines/config/config.h"
#include "pipelines/stages/chain.h"

namespace saccade::analysis {

/// One for the life of the service. `configure`, `tick` and `close` are for the main thread, and the rest for
/// any.
class Analysis {
 public:
  /// Throws InputError for counts that a later saccade wrote.
  Analysis(const std::string& state_directory, health::Ledger& ledger, second::Ask ask = {});

  /// At the start and at each reload. It comes before a new camera's first result and after a removed
  /// camera's `finish`. Cameras that stay keep their tracks.
  void configure(const config::Config& config);

  /// On a model's thread, in order for each camera. Only detections that score above `score` remain. The rest
  /// is as in `Chain::process`.
  batching::Sequel analyse(FrameResult result, float score, const stages::Chain::Done& done);

  /// As `Pipeline::Callbacks::on_packet`.
  void on_packet(const std::string& camera, const Packet& packet);

  /// The camera's file has ended, or it is being removed. Returns
  /// the events that close its tracks. A later result for it starts again from `pts_ms` 0. It may be called
  /// twice in a row.
  std::vector<rules::Event> finish(const std::string& camera);

  /// The same for a camera that is being opened anew, or as the service stops. Parked objects stay.
  std::vector<rules::Event> pause(const std::string& camera);

  /// About once a second. Returns the events of cameras that have fallen silent.
  std::vector<rules::Event> tick();

  /// Completes the clips. False where their disk has hung, so that the destructor will not return.
  bool close() { return clips_.drain(); }

  /// In order of name.
  std::vector<stages::CameraView> views() const;
  std::optional<stages::CameraView> view(const std::string& camera) const;
  std::deque<rules::Event> recent_events() const;
  const rules::Counts& counts() const { return counts_; }
  rules::Counts& counts() { return counts_; }
  /// Null where there are no clips.
  std::shared_ptr<clips::ClipStore> clip_store() const { return clips_.store(); }

 private:
  using Chains = std::map<std::string, std::shared_ptr<stages::Chain>>;

  std::shared_ptr<clips::ClipStore> store_for(const config::Config& config) const;
  Chains chains() const;
  /// Null where there is no such camera.
  std::shared_ptr<stages::Chain> chain_of(const std::string& camera) const;
  void remember(const std::vector<rules::Event>& events);

  health::Ledger& ledger_;
  const second::Ask ask_;
  rules::Counts counts_;
  rules::ParkedObjects parked_;
  clips::ClipWriter clips_;
  mutable std::mutex mutex_;
  Chains chains_;
  std::deque<rules::Event> recent_;
};

}  // namespace saccade::analysis
