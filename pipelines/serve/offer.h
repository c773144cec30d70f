// The model that is served, and how a client's picture gets to it.
#pragma once

#include <memory>
#include <mutex>

#include "base/problems.h"
#include "pipelines/batching/pipeline.h"
#include "pipelines/health/ledger.h"
#include "pipelines/serve/label_map.h"
#include "pipelines/serve/settings.h"

namespace saccade::serve {

/// How many clients' pictures a served model's batch makes room for.
constexpr int kPicturesAtOnce = 4;
/// A picture that the model has not begun on by then is dropped.
constexpr std::chrono::seconds kMaxWait{10};
/// Frigate takes no more, by either protocol.
constexpr std::size_t kMaxFrigateDetections = 20;

struct Offer {
  Settings settings;
  float score = 0;  ///< The user's. The detector's own may be lower, for the tracker.
  LabelMap label_map;
};

/// For the served model's `labels` and `score`. Null, with the cause in `problems`, where the label map
/// cannot be read or would leave Frigate nothing.
std::shared_ptr<const Offer> make_offer(const Settings& settings, const std::vector<std::string>& labels,
                                        float score, Problems& problems);

/// The model is too busy, or failed on this picture.
class Unanswered : public Error {
 public:
  using Error::Error;
};

/// One picture, from when it is queued until it is answered. If it is not, it is counted as a loss.
class Job {
 public:
  Job(const batching::Pipeline& pipeline, std::shared_ptr<const Offer> offer,
      std::shared_ptr<health::Account> account, Frame picture);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job();

  const Offer& offer() const { return *offer_; }
  batching::Request& request() const { return *request_; }

  /// Call it once. It waits, for a little more than `kMaxWait` at most, and throws Unanswered.
  FrameResult result();

 private:
  const std::shared_ptr<const Offer> offer_;
  const std::shared_ptr<health::Account> account_;
  const int width_, height_;
  const sources::SteadyClock::time_point expires_;
  const std::shared_ptr<batching::Request> request_;
  std::optional<health::Loss> loss_ = health::Loss::closed;  ///< Until it is answered.
};

/// What each protocol hands its pictures to. For any thread.
class Dispatcher {
 public:
  Dispatcher(const batching::Pipeline& pipeline, health::Ledger& ledger)
      : pipeline_(pipeline), ledger_(ledger) {}

  /// Null serves nothing.
  void set_offer(std::shared_ptr<const Offer> offer);
  std::shared_ptr<const Offer> offer() const;

  /// Throws Unanswered while nothing is served.
  std::unique_ptr<Job> start(Frame picture) const;
  /// Counts a picture that was turned away before it became a job.
  void count_refusal() const;

 private:
  const batching::Pipeline& pipeline_;
  health::Ledger& ledger_;
  mutable std::mutex mutex_;
  std::shared_ptr<const Offer> offer_;
  std::shared_ptr<health::Account> account_;
};

}  // namespace saccade::serve
