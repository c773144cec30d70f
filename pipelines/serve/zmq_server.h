// Answers Frigate's ZMQ detectors. libzmq stays behind this header.
#pragma once

#include <memory>
#include <string>

#include "pipelines/serve/offer.h"

namespace saccade::serve {

/// Several clients' pictures wait for the model at once, so they share its batches.
class ZmqServer {
 public:
  /// Answers on a thread of its own until it is destroyed. Throws Error where it cannot listen.
  ZmqServer(const std::string& endpoint, const Dispatcher& dispatcher);
  ~ZmqServer();

 private:
  class Loop;
  std::unique_ptr<Loop> loop_;
};

}  // namespace saccade::serve
