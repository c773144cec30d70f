#include "pipelines/outputs/line_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <optional>
#include <system_error>

#include "base/descriptor.h"
#include "base/log.h"
#include "pipelines/core/standard_output.h"
#include "pipelines/core/stop.h"

namespace saccade::outputs {
namespace {

constexpr std::size_t kChunkBytes = 256 << 10;
constexpr off_t kLongestLine = 1 << 20;
constexpr int kPollMs = 500;

[[noreturn]] void throw_errno() { throw std::system_error(errno, std::generic_category()); }

struct FileSettings {
  std::string path;                     ///< Empty for standard output.
  std::int64_t max_size = 100'000'000;  ///< Bytes in a file before it is rotated.
  int keep = 5;                         ///< Rotated files.
};

class LineSink final : public Sink {
 public:
  LineSink(FileSettings settings, LineFormat format, const SinkContext& context)
      : settings_(std::move(settings)),
        format_(std::move(format)),
        shown_(settings_.path.empty() ? "standard output" : settings_.path),
        account_(context.account),
        alarms_(context.alarms),
        fault_(context.alarms) {}

  void write(Messages& batch) override {
    if (opened_once_ && batch.empty()) return;
    try {
      std::optional<health::DiskCall> call(std::in_place, alarms_, shown_);
      open_if_needed();
      if (!regular_) call.reset();    // A pipe's reader may take its time.
      if (size_ == 0) finish_line();  // The header does not wait for a message.
      if (!batch.empty()) write_chunk(batch);
      if (error_.exchange(0) != 0) fault_.clear();
    } catch (const std::system_error& failure) {
      const int error = failure.code().value();
      if (error == EPIPE && settings_.path.empty()) return reader_has_gone(batch);
      error_ = error;
      fault_.raise_for_write(shown_, error);
    }
  }

  void close() override {
    const health::DiskCall call(alarms_, shown_);
    file_ = Descriptor();
  }

  void hurry() override { hurried_ = true; }

  void report(OutputStatus& status) const override {
    const int error = error_;
    status.up = error == 0;
    if (error != 0) status.error = std::strerror(error);
  }

 private:
  /// Also when another program, such as logrotate, has moved, removed or emptied the file.
  void open_if_needed() {
    struct stat named {};
    if (file_ && !rotates_) return;
    if (file_ && stat(settings_.path.c_str(), &named) == 0 && named.st_ino == inode_ &&
        named.st_size == size_)
      return;
    std::error_code ignored;  // `open` says why
    if (settings_.path.empty()) {
      file_ = Descriptor(fcntl(standard_output(), F_DUPFD_CLOEXEC, 0));
    } else {
      std::filesystem::create_directories(std::filesystem::path(settings_.path).parent_path(), ignored);
      file_ = Descriptor(open(settings_.path.c_str(), O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0666));
    }
    opened_once_ = true;
    if (!file_ || fstat(file_.get(), &named) != 0) throw_errno();
    regular_ = S_ISREG(named.st_mode);
    rotates_ = regular_ && !settings_.path.empty();
    inode_ = named.st_ino;
    size_ = named.st_size;
    unfinished_.clear();
    foreign_ = rotates_ && !starts_with_header();
    if (rotates_ && !foreign_) mend_last_line();
    if (size_ == 0) unfinished_ = format_.header;
  }

  /// Of `count` bytes, those that the file has.
  std::string read_at(off_t offset, off_t count) const {
    std::string bytes(static_cast<std::size_t>(std::min(count, size_ - offset)), '\0');
    if (pread(file_.get(), bytes.data(), bytes.size(), offset) < 0) throw_errno();
    return bytes;
  }

  off_t header_size() const { return static_cast<off_t>(format_.header.size()); }

  /// Or with as much of it as a power cut has left.
  bool starts_with_header() const { return format_.header.rfind(read_at(0, header_size()), 0) == 0; }

  /// A power cut can leave half a line of ours, or zeros, at the end. Anything else is kept, and ended.
  void mend_last_line() {
    std::string tail = read_at(std::max<off_t>(size_ - kLongestLine, 0), kLongestLine);
    tail.erase(0, format_.whole_bytes(tail));
    if (tail.empty()) return;
    const auto begins_as = [&](const std::string& ours) {
      return ours.rfind(tail.substr(0, ours.size()), 0) == 0;
    };
    if (tail[0] == '\0' || size_ < header_size() ||
        std::any_of(format_.beginnings.begin(), format_.beginnings.end(), begins_as))
      truncate_to(size_ - static_cast<off_t>(tail.size()));
    else
      unfinished_ = "\n";
  }

  void truncate_to(off_t size) {
    if (ftruncate(file_.get(), size) != 0) throw_errno();
    size_ = size;
  }

  void rotate() {
    const auto name = [&](int age) {
      return age == 0 ? settings_.path : fmt::format("{}.{}", settings_.path, age);
    };
    const int keep = foreign_ ? INT_MAX : settings_.keep;  // Setting a file aside discards no other.
    int oldest = 1;  // only as far as a gap, so that a rotation that fails and is retried discards no more
    while (oldest < keep && access(name(oldest).c_str(), F_OK) == 0) ++oldest;
    for (int age = std::min(oldest, keep); age > 0; --age)
      if (std::rename(name(age - 1).c_str(), name(age).c_str()) != 0) throw_errno();
    if (keep == 0 && std::remove(settings_.path.c_str()) != 0) throw_errno();
    if (foreign_) log::warn("{} does not start with this output's header, so it is now {}", shown_, name(1));
    file_ = Descriptor();
    open_if_needed();
  }

  void finish_line() {
    if (!unfinished_.empty()) unfinished_.erase(0, write_some(unfinished_));
    if (!unfinished_.empty()) throw_errno();
  }

  void write_chunk(Messages& batch) {
    const auto fits = [&](std::size_t bytes) {
      return !rotates_ || size_ + static_cast<off_t>(bytes) <= settings_.max_size;
    };
    std::string chunk = format_.text_of(*batch.front());
    if (foreign_ || (size_ > header_size() && !fits(chunk.size()))) rotate();
    finish_line();

    std::vector<std::size_t> ends{chunk.size()};  // Of each message.
    for (std::size_t i = 1; i < batch.size() && chunk.size() <= kChunkBytes; ++i) {
      const std::string line = format_.text_of(*batch[i]);
      if (!fits(chunk.size() + line.size())) break;
      chunk += line;
      ends.push_back(chunk.size());
    }
    const std::size_t written = write_some(chunk);
    const int error = errno;
    std::size_t whole = 0;
    for (const std::size_t end : ends) {
      if (end > written && (rotates_ || whole >= written)) break;
      if (end > written) unfinished_ = chunk.substr(written, end - written);  // a stream cannot take it back
      whole = end;
      batch.pop_front();
      account_->deliver();
    }
    if (whole < written) truncate_to(size_ - static_cast<off_t>(written - whole));
    if (written < chunk.size()) throw std::system_error(error, std::generic_category());
  }

  /// Returns how much was written; errno says why where that is not all.
  std::size_t write_some(const std::string& bytes) {
    std::size_t done = 0;
    while (done < bytes.size()) {
      // A pipe that polls as writable takes PIPE_BUF bytes without blocking.
      pollfd ready{file_.get(), POLLOUT, 0};
      if (!regular_ && poll(&ready, 1, kPollMs) <= 0) {
        if (!hurried_) continue;
        errno = ETIMEDOUT;
        break;
      }
      const std::size_t most = regular_ ? bytes.size() : PIPE_BUF;
      const ssize_t count = ::write(file_.get(), bytes.data() + done, std::min(most, bytes.size() - done));
      if (count < 0 && errno != EINTR && errno != EAGAIN) break;
      if (count > 0) done += static_cast<std::size_t>(count), size_ += count;
    }
    return done;
  }

  void reader_has_gone(Messages& batch) {
    account_->hand_over(static_cast<std::int64_t>(batch.size()));  // It has had all that it wanted.
    batch.clear();
    if (!std::exchange(reader_gone_, true) && !stop_requested()) std::raise(SIGTERM);
  }

  const FileSettings settings_;
  const LineFormat format_;
  const std::string shown_;  ///< In messages.
  const std::shared_ptr<health::Account> account_;
  health::Alarms& alarms_;
  health::Fault fault_;
  Descriptor file_;
  bool opened_once_ = false, regular_ = false, rotates_ = false, reader_gone_ = false;
  bool foreign_ = false;  ///< The file lacks the header.
  ino_t inode_ = 0;
  off_t size_ = 0;
  std::string unfinished_;  ///< The header, or the rest of a line, to go before the next.
  std::atomic<bool> hurried_{false};
  std::atomic<int> error_{0};
};

}  // namespace

void read_line_file(config::SettingMap& keys, const LineFormat& format, OutputSettings& output) {
  FileSettings settings;
  const config::Setting path = keys["path"];
  const std::optional<std::string> text = path.text();
  const bool standard = !path || text == "-" || text == "/dev/stdout";
  if (standard)
    output.path = "";
  else if (text)
    output.path = path.path();
  config::assign(settings.path, output.path);
  config::assign(settings.max_size, keys["max_size"].size("1kB"));
  config::assign(settings.keep, keys["keep"].integer(0, 1000));
  output.open = [settings, format](const SinkContext& context) {
    return std::make_unique<LineSink>(settings, format, context);
  };
}

}  // namespace saccade::outputs
