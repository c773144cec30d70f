#include "pipelines/outputs/settings.h"

#include <tuple>

namespace saccade::outputs {

bool operator==(const OutputSettings& a, const OutputSettings& b) {
  const auto fields = [](const OutputSettings& s) {
    return std::tie(s.type, s.name, s.send, s.path, s.max_size, s.keep, s.url, s.username, s.password,
                    s.ca_file, s.cert_file, s.key_file, s.outbox, s.topic, s.client_id, s.home_assistant,
                    s.headers);
  };
  return fields(a) == fields(b);
}

}  // namespace saccade::outputs
