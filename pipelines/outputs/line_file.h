// An output of lines of text, to a file that is rotated or to standard output.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "pipelines/outputs/sink.h"

namespace saccade::outputs {

struct LineFormat {
  /// A message's text, with its line's end.
  std::string (*text_of)(const Message& message);
  /// How many bytes of `tail`, which is the end of a file, come before any unfinished line.
  std::size_t (*whole_bytes)(std::string_view tail);
  /// An unfinished line is ours if it starts as one of these does.
  std::vector<std::string> beginnings;
  /// Each file starts with it. A file that is found to start otherwise is rotated, and not added to.
  std::string header;
};

/// Reads `path`, `max_size` and `keep`, and sets the output's `path` and `open`. A file only ever gains whole
/// lines, even when the disk fills in the middle of one. When the reader of standard output goes away, the
/// service is asked to stop.
void read_line_file(config::SettingMap& keys, const LineFormat& format, OutputSettings& output);

}  // namespace saccade::outputs
