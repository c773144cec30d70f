// All of `serve`, as the service sees it.
#pragma once

#include "pipelines/serve/routes.h"
#include "pipelines/serve/zmq_server.h"

namespace saccade::serve {

/// For the main thread.
class Server {
 public:
  Server(const batching::Pipeline& pipeline, health::Ledger& ledger) : dispatcher_(pipeline, ledger) {}

  /// Moves ZMQ to another endpoint, or with an empty one closes it. If that throws, the old one goes on.
  void listen(const std::string& endpoint);
  const std::string& endpoint() const { return endpoint_; }
  /// The pipeline must have its model. Null serves nothing.
  void set_offer(std::shared_ptr<const Offer> offer) { dispatcher_.set_offer(std::move(offer)); }

  /// They must not outlive this.
  http::Routes routes() const { return detection_routes(dispatcher_); }

 private:
  void open(const std::string& endpoint);

  Dispatcher dispatcher_;
  std::string endpoint_;
  std::unique_ptr<ZmqServer> zmq_;
};

}  // namespace saccade::serve
