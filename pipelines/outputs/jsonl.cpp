// JSON Lines.
#include "pipelines/outputs/line_file.h"

namespace saccade::outputs {

void read_jsonl(config::SettingMap& keys, OutputSettings& output) {
  const LineFormat format{[](const Message& message) { return to_json_line(message, Frames::plain) + '\n'; },
                          [](std::string_view tail) { return tail.rfind('\n') + 1; },
                          {"{\"source\":", "{\"device\":"}};
  read_line_file(keys, format, output);
  output.send = Send::frames;
}

}  // namespace saccade::outputs
