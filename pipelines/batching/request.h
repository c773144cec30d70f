// Work for a model that no camera queued: a second model's crops, or another program's picture.
#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "pipelines/sources/common/source.h"
#include "runtime/engine/result.h"

namespace saccade::batching {

struct Query {
  Frame frame;
  std::vector<hal::Region> regions;  ///< Each is read in place, as a picture of its own. None means all.
  /// If the model has not begun on it by then, it is dropped.
  std::optional<sources::SteadyClock::time_point> expires;
};

struct Answer {
  std::vector<engine::Result> results;  ///< One for each region, in the whole frame's pixels.
  std::shared_ptr<const std::vector<std::string>> labels;
  /// The user's threshold for the model. The results may hold weaker detections, which a tracker would want.
  float score = 0;
  bool classified = false;  ///< The model is a classifier, so each result has its likeliest class alone.
};

/// A query on its way. It is settled once, with an answer or without. For any thread.
class Request {
 public:
  bool settled() const;
  /// Null until it is settled, and for good if it was dropped.
  const Answer* answer() const;
  /// `answer`, as soon as it is settled or at `deadline`.
  const Answer* wait_until(sources::SteadyClock::time_point deadline) const;

  /// Replaces what `settle` will call. The old one is not running once this returns.
  void on_settled(std::function<void()> notify);
  /// Only the first call counts.
  void settle(std::optional<Answer> answer);

 private:
  mutable std::mutex mutex_;
  mutable std::condition_variable changed_;
  bool settled_ = false;
  std::optional<Answer> answer_;
  std::function<void()> notify_;
};

using Requests = std::vector<std::shared_ptr<Request>>;

/// What is left to do with a frame that has been fanned out to other models. Empty where nothing is.
struct Sequel {
  Requests awaited;
  /// Called once they are settled. A live camera does not wait beyond its next frame, or `kPatience`.
  std::function<void()> resume;
};

}  // namespace saccade::batching
