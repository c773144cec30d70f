// A read-only HTTP server with fixed limits.
#pragma once

#include <memory>

#include "base/descriptor.h"
#include "pipelines/http/responder.h"

namespace saccade::http {

class HttpServer {
 public:
  /// Answers on `listener` until it is destroyed.
  HttpServer(Descriptor listener, int threads, Responder responder);
  ~HttpServer();

 private:
  class Implementation;
  std::unique_ptr<Implementation> implementation_;
};

}  // namespace saccade::http
