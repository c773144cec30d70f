#include "pipelines/doctor/child_process.h"

#include <fmt/core.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <thread>

#include "base/system_files.h"
#include "pipelines/core/stop.h"

namespace saccade::doctor {
namespace {

pid_t spawn(const std::string& program, std::vector<std::string> words, const MemoryFile& output,
            const MemoryFile& errors) {
  words.insert(words.begin(), "saccade");
  std::vector<char*> argv;
  argv.reserve(words.size() + 1);
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output.descriptor(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, errors.descriptor(), STDERR_FILENO);
  pid_t child = 0;
  const int error = posix_spawn(&child, program.c_str(), &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw Error(fmt::format("cannot start a child process: {}", std::strerror(error)));
  return child;
}

/// Its status; empty if it is still running after `patience`, or when `give_up` says so.
std::optional<int> await_exit(pid_t child, std::chrono::seconds patience, bool (*give_up)()) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  for (int status = 0;; std::this_thread::sleep_for(std::chrono::milliseconds(10))) {
    if (waitpid(child, &status, WNOHANG) != 0) return status;
    if (std::chrono::steady_clock::now() >= deadline || give_up()) return std::nullopt;
  }
}

std::string last_words(const MemoryFile& errors) {
  std::string line = hal::read_system_file(errors.path());
  line.erase(0, line.rfind('\n') + 1);
  const char* variable = std::getenv("HOME");
  const std::string home = variable != nullptr ? variable : "";
  for (std::size_t at = 0; home.size() > 1 && (at = line.find(home, at)) != std::string::npos;)
    line.replace(at, home.size(), "~");
  return line.empty() ? "" : " after \"" + line.substr(0, 300) + "\"";
}

}  // namespace

MemoryFile::MemoryFile(const std::string& bytes) : file_(memfd_create("saccade", MFD_CLOEXEC)) {
  if (!file_ || write(file_.get(), bytes.data(), bytes.size()) != static_cast<ssize_t>(bytes.size()))
    throw Error(fmt::format("cannot make a file in memory: {}", std::strerror(errno)));
}

std::string MemoryFile::path() const { return fmt::format("/proc/self/fd/{}", file_.get()); }

ChildResult run_child(const std::vector<std::string>& arguments, std::chrono::seconds time_limit,
                      const std::string& program) {
  const MemoryFile output, errors;
  const pid_t child = spawn(program, arguments, output, errors);
  const std::optional<int> status = await_exit(child, time_limit, stop_requested);
  ChildResult result;
  if (!status) {
    kill(child, SIGKILL);
    await_exit(child, std::chrono::seconds(1), [] { return false; });  // It may be stuck in the kernel.
    result.failure = fmt::format("it did not finish in {} s", time_limit.count());
    result.interrupted = stop_requested();
  } else if (WIFSIGNALED(*status)) {
    result.failure = fmt::format("it died of signal {}", WTERMSIG(*status));
    result.interrupted = WTERMSIG(*status) == SIGTERM || WTERMSIG(*status) == SIGINT;
  } else if (WEXITSTATUS(*status) != 0) {
    result.failure = fmt::format("it exited with {}", WEXITSTATUS(*status));
  }
  if (!result.failure.empty()) result.failure += last_words(errors);
  result.output = hal::read_system_file(output.path());
  return result;
}

}  // namespace saccade::doctor
