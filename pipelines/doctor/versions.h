// The versions of what saccade was built with and runs on.
#pragma once

#include <map>
#include <string>

namespace saccade::doctor {

/// By name. What this machine lacks is left out.
std::map<std::string, std::string> list_versions();

}  // namespace saccade::doctor
