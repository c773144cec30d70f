// The threads that write every camera's clips, under one bound.
#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "pipelines/stages/clips/clip.h"

namespace saccade::clips {

/// One for the life of the service, so that neither a camera nor a reload waits for a clip to be completed.
/// For any thread.
class ClipWriter {
 public:
  struct Request {
    std::string camera;
    std::chrono::system_clock::time_point time;  ///< For its name.
    bool live = false;
    bool video = false;
    bool video_is_missing = false;  ///< The stream that should give it is down.
    std::optional<Snapshot> picture;
  };

  explicit ClipWriter(health::Ledger& ledger) : ledger_(ledger), hang_(ledger.alarms()) {}
  ClipWriter(const ClipWriter&) = delete;
  ClipWriter& operator=(const ClipWriter&) = delete;
  /// Waits until every clip is complete.
  ~ClipWriter();

  /// Null turns clips off. Those that have been begun stay where they are.
  void set_store(std::shared_ptr<ClipStore> store);
  std::shared_ptr<ClipStore> store() const;

  /// Waits a moment until its files are begun, so that an event can name them. Null, with the loss counted,
  /// where they cannot be.
  std::shared_ptr<Clip> begin(Request request);

  /// About once a second: lets go of complete clips, and watches for a disk that has hung.
  void tick();
  /// Closes every clip, and waits for them. False where the disk has hung.
  bool drain();

  Backlog& backlog() { return backlog_; }

 private:
  struct Job {
    std::shared_ptr<Clip> clip;
    std::thread thread;
  };

  void look_after_folder();
  // These need the lock.
  void reap();
  bool disk_has_hung() const;
  std::optional<health::Loss> reason_to_refuse() const;

  health::Ledger& ledger_;
  health::Fault hang_;
  Backlog backlog_;
  mutable std::mutex mutex_;
  SteadyCondition changed_;
  Destination destination_;
  std::list<Job> jobs_;
  bool stopping_ = false;
  std::thread housekeeper_;
};

}  // namespace saccade::clips
