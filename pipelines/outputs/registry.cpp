#include "pipelines/outputs/registry.h"

// A line for each type. TYPE.cpp defines read_TYPE, and configs/saccade.schema.json lists its keys.
// clang-format off
#define SACCADE_OUTPUTS(OUTPUT) \
  OUTPUT(jsonl)                 \
  OUTPUT(csv)                   \
  OUTPUT(mqtt)                  \
  OUTPUT(webhook)
// clang-format on

namespace saccade::outputs {

#define SACCADE_DECLARE_OUTPUT(type) ReadOutput read_##type;
SACCADE_OUTPUTS(SACCADE_DECLARE_OUTPUT)

namespace {

struct OutputType {
  const char* name;
  ReadOutput* read;
};

#define SACCADE_LIST_OUTPUT(type) {#type, read_##type},
constexpr OutputType kOutputTypes[] = {SACCADE_OUTPUTS(SACCADE_LIST_OUTPUT)};

}  // namespace

std::vector<std::string> output_types() {
  std::vector<std::string> names;
  for (const OutputType& type : kOutputTypes) names.emplace_back(type.name);
  return names;
}

OutputSettings read_output(const std::string& type, const std::string& name, config::SettingMap& keys) {
  OutputSettings output{type, name, keys.signature()};
  for (const OutputType& each : kOutputTypes)
    if (type == each.name) each.read(keys, output);
  std::vector<std::string> choices{"events", "frames", "both"};
  if (output.only_events) choices.resize(1);
  config::assign(output.send, keys["send"].choice<Send>(choices));
  output.only = rules::read_selection(keys["only"]);
  return output;
}

}  // namespace saccade::outputs
