// An HTTP server with fixed limits. libmicrohttpd stays behind this header.
#pragma once

#include <memory>

#include "base/descriptor.h"
#include "pipelines/http/router.h"

namespace saccade::http {

/// Each connection has a thread, so no client or handler holds up another. SIGPIPE must be ignored.
class Server {
 public:
  /// Answers on `listener` until it is destroyed. Throws Error.
  Server(Descriptor listener, Router router);
  ~Server();

 private:
  class Daemon;
  std::unique_ptr<Daemon> daemon_;
};

}  // namespace saccade::http
