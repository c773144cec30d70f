// Messages for people, on standard error. spdlog stays behind this header.
#pragma once

#include <fmt/core.h>

#include <functional>
#include <string>

namespace saccade::log {

enum class Level { debug, info, warning, error };

/// Drops messages below `level`. The default is `info`, or what SACCADE_LOG names.
void set_level(Level level);

/// Sends messages to `sink` instead of standard error; an empty one restores that. Calls are serialised.
void set_sink(std::function<void(Level, const std::string&)> sink);

void write(Level level, fmt::string_view format, fmt::format_args args);

template <class... Args>
void debug(fmt::string_view format, const Args&... args) {
  write(Level::debug, format, fmt::make_format_args(args...));
}
template <class... Args>
void info(fmt::string_view format, const Args&... args) {
  write(Level::info, format, fmt::make_format_args(args...));
}
template <class... Args>
void warn(fmt::string_view format, const Args&... args) {
  write(Level::warning, format, fmt::make_format_args(args...));
}
template <class... Args>
void error(fmt::string_view format, const Args&... args) {
  write(Level::error, format, fmt::make_format_args(args...));
}

}  // namespace saccade::log
