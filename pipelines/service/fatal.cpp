#include "pipelines/service/fatal.h"

#ifdef SACCADE_WITH_GLIB
#include <glib.h>
#endif
#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <fstream>
#include <initializer_list>
#include <new>

#include "base/log.h"
#include "saccade/error.h"

namespace saccade::service {
namespace {

/// It allocates nothing, and does not wait long for the log's reader.
[[noreturn]] void exit_with(const char* cause) {
  char line[512];
  const int length =
      std::snprintf(line, sizeof line, "error: cannot go on: %.400s; see `ulimit -a`\n", cause);
  pollfd ready{STDERR_FILENO, POLLOUT, 0};
  if (poll(&ready, 1, 1000) > 0) {
    [[maybe_unused]] const ssize_t written =
        write(STDERR_FILENO, line, static_cast<std::size_t>(std::max(length, 0)));
  }
  std::_Exit(1);
}

[[noreturn]] void on_terminate() {
  try {
    if (const std::exception_ptr error = std::current_exception()) std::rethrow_exception(error);
  } catch (const std::bad_alloc&) {
    exit_with("out of memory");
  } catch (const std::exception& error) {
    exit_with(error.what());
  } catch (...) {  // It has no words of its own.
  }
  exit_with("a thread has failed");
}

#ifdef SACCADE_WITH_GLIB
/// GStreamer only warns of a thread that it cannot start, and then waits for it or crashes.
void on_glib_message(const gchar* domain, GLogLevelFlags level, const gchar* text, gpointer) {
  if ((level & G_LOG_LEVEL_ERROR) != 0 || g_str_has_prefix(text, "failed to create thread")) exit_with(text);
  log::warn("{}: {}", domain, text);
}
#endif

}  // namespace

void check_address_space() {
  constexpr rlim_t kLeastSpare = 128 << 20;
  rlimit limit{};
  rlim_t pages = 0;
  if (getrlimit(RLIMIT_AS, &limit) != 0 || !(std::ifstream("/proc/self/statm") >> pages)) return;
  const rlim_t needed = pages * static_cast<rlim_t>(getpagesize()) + kLeastSpare;
  if (limit.rlim_cur < needed)
    throw Error(
        fmt::format("the limit on address space (`ulimit -v`) is {} MiB, and the service needs over {} MiB",
                    limit.rlim_cur >> 20, needed >> 20));
}

void exit_on_fatal_errors() {
  std::set_terminate(on_terminate);
#ifdef SACCADE_WITH_GLIB
  const auto levels = static_cast<GLogLevelFlags>(G_LOG_LEVEL_ERROR | G_LOG_LEVEL_WARNING | G_LOG_FLAG_FATAL |
                                                  G_LOG_FLAG_RECURSION);
  for (const char* domain : {"GLib", "GLib-GObject", "GLib-GIO", "GStreamer"})
    g_log_set_handler(domain, levels, on_glib_message, nullptr);
#endif
}

}  // namespace saccade::service
