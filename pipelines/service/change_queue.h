// Changes to the configuration, on their way from HTTP's threads to the main one.
#pragma once

#include <deque>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <string>

#include "base/steady_condition.h"
#include "pipelines/config/changes.h"
#include "pipelines/http/router.h"

namespace saccade::service {

/// They are made one at a time, each to what the last one left. For any thread.
class ChangeQueue {
 public:
  using Edit = std::function<config::Changes(const config::Document&)>;

  struct Change {
    std::string summary;  ///< For the log.
    Edit edit;
    bool done = false;
    std::exception_ptr failure;
  };

  /// The service could not attend to it. The message is for the client.
  struct Unavailable : Error {
    using Error::Error;
  };

  /// Returns when it has taken effect, and otherwise throws what kept it from that.
  void submit(std::string summary, Edit edit);
  /// Null where there is none. Each is to be given to `finish`.
  std::shared_ptr<Change> take();
  void finish(Change& change, std::exception_ptr failure);
  /// While it is closed nobody waits, so that the HTTP server can be stopped.
  void set_open(bool open);

  /// What is running.
  std::shared_ptr<const config::Document> document() const;
  void set_document(std::shared_ptr<const config::Document> document);

 private:
  mutable std::mutex mutex_;
  SteadyCondition changed_;
  std::deque<std::shared_ptr<Change>> waiting_;
  std::shared_ptr<const config::Document> document_;
  bool open_ = false;
};

/// /api/v1/cameras and /api/v1/changes. `queue` must outlive them.
http::Routes change_routes(ChangeQueue& queue);

}  // namespace saccade::service
