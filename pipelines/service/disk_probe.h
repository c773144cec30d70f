// Using a disk that may have hung, without hanging with it.
#pragma once

#include <chrono>
#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <string>

#include "pipelines/config/config.h"
#include "pipelines/health/alarms.h"

namespace saccade::service {

/// Runs `call` on a thread of its own, and returns whether it ended in time. While an earlier one for the
/// same `path` is stuck it is not begun, so threads do not pile up. For one thread at a time.
bool ends_in_time(const std::string& path, std::chrono::milliseconds patience, std::function<void()> call);

/// What `call`, which uses `path`, returns or throws; nothing where the disk does not answer. It may go on
/// after this has returned, so it must own all that it uses.
template <class Call>
auto ask_disk(const std::string& path, std::chrono::milliseconds patience, Call call)
    -> std::optional<decltype(call())> {
  const auto task = std::make_shared<std::packaged_task<decltype(call())()>>(std::move(call));
  auto answer = task->get_future();
  if (!ends_in_time(path, patience, [task] { (*task)(); })) return std::nullopt;
  return answer.get();
}

/// Throws Error where the folder's disk does not answer a write. `consequence` ends the message.
void check_disk_answers(const std::string& folder, const char* consequence);

/// Outboxes and the clips' folder are opened and closed on the main thread, which a hung disk would stop. So
/// this throws Error for a reload that needs one of those from a disk that does not answer.
void check_disks(const config::Config& running, const config::Config& next);

}  // namespace saccade::service
