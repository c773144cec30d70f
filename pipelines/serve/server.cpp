#include "pipelines/serve/server.h"

#include "base/log.h"

namespace saccade::serve {

void Server::open(const std::string& endpoint) {
  zmq_.reset();  // First, since the new one may want its port.
  endpoint_.clear();
  if (endpoint.empty()) return;
  zmq_ = std::make_unique<ZmqServer>(endpoint, dispatcher_);
  endpoint_ = endpoint;
  log::info("serving Frigate's protocol on {}", endpoint);
}

void Server::listen(const std::string& endpoint) {
  if (endpoint == endpoint_) return;
  const std::string old = endpoint_;
  try {
    open(endpoint);
  } catch (const Error&) {
    open(old);
    throw;
  }
}

}  // namespace saccade::serve
