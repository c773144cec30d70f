#include "pipelines/service/log_queue.h"

#include <poll.h>
#include <pthread.h>
#include <sys/stat.h>
#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <string_view>
#include <thread>

namespace saccade::service {
namespace {

constexpr std::size_t kLogQueueBytes = 256 << 10;
constexpr std::chrono::milliseconds kReaderPatience{250};

bool standard_error_is_the_journal() {
  const char* stream = std::getenv("JOURNAL_STREAM");
  struct stat status {};
  return stream != nullptr && fstat(STDERR_FILENO, &status) == 0 &&
         stream == fmt::format("{}:{}", status.st_dev, status.st_ino);
}

/// Not through stdio, whose lock `exit` would wait for.
void write_to_standard_error(std::string_view text) {
  while (!text.empty()) {
    pollfd ready{STDERR_FILENO, POLLOUT, 0};
    poll(&ready, 1, -1);
    const ssize_t count = ::write(STDERR_FILENO, text.data(), text.size());
    if (count < 0 && errno != EINTR && errno != EAGAIN) return;
    if (count > 0) text.remove_prefix(static_cast<std::size_t>(count));
  }
}

}  // namespace

LogQueue& log_queue() {
  static auto* const queue = new LogQueue;
  return *queue;
}

LogQueue::LogQueue() : journal_(standard_error_is_the_journal()) {
  std::thread([this] { run(); }).detach();
  std::atexit([] { log_queue().flush(); });
}

void LogQueue::flush() {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, std::chrono::seconds(1), [&] { return lines_.empty(); });
}

void LogQueue::write(log::Level level, std::string line) {
  std::unique_lock lock(mutex_);
  if (bytes_ > kLogQueueBytes) {
    ++dropped_;
    return;
  }
  bytes_ += sizeof(Line) + line.size();
  lines_.push_back({level, std::move(line)});
  changed_.notify_all();
  const std::int64_t number = written_ + static_cast<std::int64_t>(lines_.size());
  if (!behind_ && !changed_.wait_for(lock, kReaderPatience, [&] { return written_ >= number; }))
    behind_ = true;
}

std::int64_t LogQueue::dropped() const {
  const std::lock_guard lock(mutex_);
  return dropped_;
}

void LogQueue::run() {
  pthread_setname_np(pthread_self(), "log");
  std::unique_lock lock(mutex_);
  for (;;) {
    changed_.wait(lock, [&] { return !lines_.empty(); });
    const Line& line = lines_.front();
    lock.unlock();
    emit(line);
    lock.lock();
    bytes_ -= sizeof(Line) + line.text.size();
    lines_.pop_front();
    ++written_;
    changed_.notify_all();
    if (!lines_.empty()) continue;
    behind_ = false;
    if (dropped_ == reported_) continue;
    lines_.push_back(
        {log::Level::warning,
         fmt::format("{} lines were dropped while the log was not being read", dropped_ - reported_)});
    bytes_ += sizeof(Line) + lines_.back().text.size();
    reported_ = dropped_;
  }
}

void LogQueue::emit(const Line& line) const {
  constexpr const char* kNames[] = {"debug", "info", "warning", "error"};
  constexpr int kPriorities[] = {LOG_DEBUG, LOG_INFO, LOG_WARNING, LOG_ERR};
  const int index = static_cast<int>(line.level);
  if (!journal_ ||
      sd_journal_send("MESSAGE=%s", line.text.c_str(), "PRIORITY=%d", kPriorities[index], nullptr) < 0)
    write_to_standard_error(fmt::format("{}: {}\n", kNames[index], line.text));
}

}  // namespace saccade::service
