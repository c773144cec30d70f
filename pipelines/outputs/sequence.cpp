#include "pipelines/outputs/sequence.h"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <cinttypes>
#include <cstdio>

#include "base/log.h"

namespace saccade::outputs {
namespace {

constexpr int kSequenceVersion = 1;
constexpr std::int64_t kReserved = 1'000'000;

/// The clock in milliseconds is beyond any number that was counted up to from 1, if it has been set.
std::int64_t beyond_any_count() {
  constexpr std::int64_t kStartOf2026 = 1'767'225'600'000;
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return std::max<std::int64_t>(now / std::chrono::milliseconds(1), kStartOf2026);
}

}  // namespace

Sequence::Sequence(const std::string& path, health::Alarms& alarms)
    : file_{path, health::Fault(alarms)}, copy_{path + ".copy", health::Fault(alarms)} {
  if (const std::optional<std::int64_t> first = file_.read(), second = copy_.read(); first || second) {
    const std::int64_t stored = std::max(first.value_or(0), second.value_or(0));
    next_ = stored > 0 ? stored : beyond_any_count();
    if (first.value_or(0) == 0)
      log::warn("{}: damaged or unreadable; messages are numbered from {}", path, next_.load());
  }
  reserve();
}

void Sequence::reserve() {
  const std::int64_t next = next_;
  if (reserved_ - next < kReserved / 2 && store(next + kReserved)) reserved_ = next + kReserved;
}

bool Sequence::store(std::int64_t number) {
  const bool stored = file_.write(number);
  return copy_.write(number) && stored;
}

std::optional<std::int64_t> Sequence::File::read() const {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file && errno == ENOENT) return std::nullopt;
  char text[128] = {};
  int version = 0;
  std::int64_t next = 0;
  if (::read(file.get(), text, sizeof text - 1) > 0)
    std::sscanf(text, "saccade sequence %9d next %18" SCNd64, &version, &next);
  if (version > kSequenceVersion) throw Error(path + ": a later saccade wrote this file");
  return std::max<std::int64_t>(next, 0);
}

/// In place and at one length, which needs no free space and stays within a sector.
bool Sequence::File::write(std::int64_t number) {
  const std::string text = fmt::format("saccade sequence {}\nnext {:018}\n", kSequenceVersion, number);
  if (!descriptor) descriptor = Descriptor(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
  const bool written =
      descriptor &&
      pwrite(descriptor.get(), text.data(), text.size(), 0) == static_cast<ssize_t>(text.size()) &&
      fsync(descriptor.get()) == 0;
  if (written)
    fault.clear();
  else
    fault.raise_for_write(path, errno);
  return written;
}

}  // namespace saccade::outputs
