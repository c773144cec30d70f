#include "base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_color_sinks.h>

#include <atomic>
#include <cstdlib>
#include <mutex>

namespace saccade::log {
namespace {

struct State {
  State() {
    console.set_pattern("%^%l%$: %v");
    console.set_level(spdlog::level::debug);
    const char* value = std::getenv("SACCADE_LOG");
    const std::string name = value != nullptr ? value : "";
    if (name == "debug")
      threshold = Level::debug;
    else if (name == "warning")
      threshold = Level::warning;
    else if (name == "error")
      threshold = Level::error;
    else if (name != "info" && !name.empty())  // Logging must not throw.
      console.log(spdlog::level::warn,
                  spdlog::string_view_t("SACCADE_LOG is '" + name +
                                        "', but should be debug, info, warning or error"));
  }

  std::atomic<Level> threshold{Level::info};
  std::mutex mutex;
  std::function<void(Level, const std::string&)> sink;
  spdlog::logger console{"saccade", std::make_shared<spdlog::sinks::stderr_color_sink_st>()};
};

State& state() {
  static auto* const instance = new State;  // never destroyed: other threads may log during exit
  return *instance;
}

}  // namespace

void set_level(Level level) { state().threshold = level; }

void set_sink(std::function<void(Level, const std::string&)> sink) {
  const std::lock_guard<std::mutex> lock(state().mutex);
  state().sink = std::move(sink);
}

void write(Level level, fmt::string_view format, fmt::format_args args) {
  if (level < state().threshold) return;
  const std::string message = fmt::vformat(format, args);
  const std::lock_guard<std::mutex> lock(state().mutex);
  if (state().sink) return state().sink(level, message);
  constexpr spdlog::level::level_enum kLevels[] = {spdlog::level::debug, spdlog::level::info,
                                                   spdlog::level::warn, spdlog::level::err};
  state().console.log(kLevels[static_cast<int>(level)], spdlog::string_view_t(message));
}

}  // namespace saccade::log
