// JSON Lines, to a file that is rotated or to standard output.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "pipelines/outputs/sink.h"

namespace saccade::outputs {

struct JsonlSettings {
  std::string path;                     ///< Empty for standard output.
  std::int64_t max_size = 100'000'000;  ///< Bytes in a file before it is rotated.
  int keep = 5;                         ///< Rotated files.
};

/// A file only ever gains whole lines, even when the disk fills in the middle of one. When the reader of
/// standard output goes away, the service is asked to stop.
std::unique_ptr<Sink> make_jsonl_sink(const JsonlSettings& settings, const SinkContext& context);

}  // namespace saccade::outputs
