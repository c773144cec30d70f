// The configuration's `serve`: detecting for other programs.
#pragma once

#include <string>
#include <vector>

#include "pipelines/config/reader/setting.h"

namespace saccade::serve {

struct Settings {
  std::string model;
  std::string zmq;       ///< An endpoint as libzmq takes it; empty for none.
  std::string labelmap;  ///< Frigate's; empty for its default.
  bool bgr = false;      ///< The order of a ZMQ tensor's channels, which its header does not give.
};

Settings read_settings(const config::Setting& value, const std::vector<std::string>& models, bool has_http);

/// The file of an ipc:// endpoint; empty for any other.
std::string socket_path_of(const std::string& endpoint);

}  // namespace saccade::serve
