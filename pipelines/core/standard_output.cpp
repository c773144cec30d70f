#include "pipelines/core/standard_output.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>

#include "saccade/error.h"

namespace saccade {
namespace {

std::FILE* reserved_stream = nullptr;

std::FILE* results_stream() { return reserved_stream != nullptr ? reserved_stream : stdout; }

}  // namespace

void reserve_standard_output() {
  if (reserved_stream != nullptr) return;
  std::fflush(stdout);
  reserved_stream = fdopen(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), "w");
  if (reserved_stream == nullptr) return;  // It is closed, as the first write will say.
  dup2(STDERR_FILENO, STDOUT_FILENO);
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
}

int standard_output() { return fileno(results_stream()); }

bool write_results(std::string_view text) {
  std::FILE* stream = results_stream();
  if (std::fwrite(text.data(), 1, text.size(), stream) == text.size() && std::fflush(stream) == 0)
    return true;
  if (errno != EPIPE) throw Error(fmt::format("cannot write to standard output: {}", std::strerror(errno)));
  return false;
}

}  // namespace saccade
