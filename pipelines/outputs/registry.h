// The types of output.
#pragma once

#include <string>
#include <vector>

#include "pipelines/outputs/sink.h"

namespace saccade::outputs {

std::vector<std::string> output_types();

/// Reads all of an output's keys but `type` and `name`. `type` is one of `output_types`.
OutputSettings read_output(const std::string& type, const std::string& name, config::SettingMap& keys);

}  // namespace saccade::outputs
