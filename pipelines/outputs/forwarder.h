// Store and forward: messages go into an outbox, and a courier on its own thread takes them to a receiver.
#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "base/descriptor.h"
#include "pipelines/outputs/outbox.h"
#include "pipelines/outputs/output.h"

namespace saccade::outputs {

/// What a courier works with.
struct Route {
  std::shared_ptr<Outbox> outbox;
  EventFd wakeup;  ///< Rings for new messages, and for `stopping`.
  std::atomic<bool> stopping{false};
  std::function<void()> reached;  ///< To be called when the receiver has shown that it works.
};

class Courier {
 public:
  virtual ~Courier() = default;

  /// Delivers, in order, until `route.stopping`. Throws Error when the receiver fails, and is then called
  /// again after a pause.
  virtual void deliver(Route& route) = 0;

  /// From another thread.
  virtual void describe(const config::Config&) {}
};

std::unique_ptr<Sink> make_forwarder(const OutputSettings& settings, std::shared_ptr<Outbox> outbox,
                                     std::unique_ptr<Courier> courier);

/// `identity` is the same at each start of this service, and differs from any other's.
std::unique_ptr<Courier> make_mqtt_courier(const OutputSettings& settings, const std::string& identity);
std::unique_ptr<Courier> make_webhook_courier(const OutputSettings& settings);

}  // namespace saccade::outputs
