#include "pipelines/outputs/sequence.h"

#include <fcntl.h>

#include <cerrno>
#include <cinttypes>
#include <cstdio>

#include "base/log.h"

namespace saccade::outputs {

constexpr int kSequenceVersion = 1;
constexpr std::int64_t kReserved = 1'000'000;

Sequence::Sequence(std::string path, Alarms& alarms) : path_(std::move(path)), alarms_(alarms) {
  const Descriptor file(open(path_.c_str(), O_RDONLY | O_CLOEXEC));
  char text[128] = {};
  if (file || errno != ENOENT) {
    int version = 0;
    std::int64_t next = 0;
    if (read(file.get(), text, sizeof text - 1) > 0)
      std::sscanf(text, "saccade sequence %9d next %18" SCNd64, &version, &next);
    if (version > kSequenceVersion) throw Error(path_ + ": a later saccade wrote this file");
    if (next < 1) {
      // The clock in milliseconds is beyond any number that was counted up to from 1.
      const auto now = std::chrono::system_clock::now().time_since_epoch();
      next = std::chrono::duration_cast<std::chrono::milliseconds>(now).count();
      log::warn("{}: damaged or unreadable; messages are numbered from {}", path_, next);
    }
    next_ = next;
  }
  reserve();
}

void Sequence::reserve() {
  const std::int64_t next = next_;
  if (reserved_ - next < kReserved / 2 && store(next + kReserved)) reserved_ = next + kReserved;
}

/// In place and at one length, which needs no free space and stays within a sector.
bool Sequence::store(std::int64_t number) {
  const std::string text = fmt::format("saccade sequence {}\nnext {:018}\n", kSequenceVersion, number);
  if (!file_) file_ = Descriptor(open(path_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
  const bool stored = file_ &&
                      pwrite(file_.get(), text.data(), text.size(), 0) == static_cast<ssize_t>(text.size()) &&
                      fsync(file_.get()) == 0;
  if (stored)
    alarms_.clear(path_);
  else
    alarms_.write_failed(path_, path_, errno);
  return stored;
}

}  // namespace saccade::outputs
