// The outputs that carry messages, as the configuration gives them.
#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace saccade::outputs {

enum class OutputType { jsonl, mqtt, webhook };

enum class Send { events, frames, both };

/// One structure serves the three types, so that outputs are compared and listed alike.
struct OutputSettings {
  OutputType type = OutputType::jsonl;
  /// Names it in logs and metrics, and names its outbox. It holds no secret.
  std::string name;
  Send send = Send::events;

  // jsonl
  std::string path;                     ///< Empty for standard output.
  std::int64_t max_size = 100'000'000;  ///< Bytes in a file before it is rotated.
  int keep = 5;                         ///< Rotated files.

  // mqtt and webhook
  std::string url;
  std::string username, password;
  std::string ca_file, cert_file, key_file;
  std::int64_t outbox = 100'000'000;  ///< Bytes.

  // mqtt
  std::string topic;
  std::string client_id;  ///< Empty for one that is derived from the machine and the output.
  bool home_assistant = false;

  // webhook
  std::map<std::string, std::string> headers;
};

bool operator==(const OutputSettings& a, const OutputSettings& b);

}  // namespace saccade::outputs
