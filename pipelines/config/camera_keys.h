// A camera's keys as HTTP clients see them, and what a client may make of them.
#pragma once

#include <optional>
#include <string>

#include "pipelines/config/changes.h"

namespace saccade::config {

/// As JSON; empty where there is no such camera. `password` and `gstreamer` are left out, passwords within
/// addresses are starred, and variables are not expanded.
std::optional<std::string> show_camera(const Document& document, const std::string& name);

/// The changes with which the camera has the keys in `body`. A value that is as `show_camera` gave it stays
/// what it was, and so does what that left out. The result has yet to be parsed. Throws InputError for what a
/// request may not do.
Changes with_camera(const Document& document, const std::string& name, const std::string& body);
Changes without_camera(const Document& document, const std::string& name);

/// For people, with passwords starred.
std::string to_yaml(const Changes& changes);

}  // namespace saccade::config
