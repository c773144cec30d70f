// File descriptors that close themselves.
#pragma once

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <chrono>
#include <utility>

#include "saccade/error.h"

namespace saccade {

class Descriptor {
 public:
  explicit Descriptor(int fd = -1) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor other) noexcept { return std::swap(fd_, other.fd_), *this; }
  ~Descriptor() {
    if (fd_ >= 0) close(fd_);
  }

  explicit operator bool() const { return fd_ >= 0; }
  int get() const { return fd_; }
  /// The caller closes it from now on.
  int release() { return std::exchange(fd_, -1); }

 private:
  int fd_;
};

/// Lets one thread end another's wait on a descriptor. A notification is kept until it is waited for.
class EventFd {
 public:
  EventFd() : event_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
    if (!event_) throw Error("out of file descriptors");
  }

  int descriptor() const { return event_.get(); }
  void notify() const { eventfd_write(event_.get(), 1); }

  /// Waits for a notification, for `other`, or for the timeout. Returns what happened to `other`.
  short wait(std::chrono::milliseconds timeout, pollfd other = {-1, 0, 0}) const {
    pollfd both[] = {{event_.get(), POLLIN, 0}, other};
    eventfd_t count = 0;
    if (poll(both, 2, static_cast<int>(timeout.count())) > 0 && both[0].revents != 0)
      eventfd_read(event_.get(), &count);
    return both[1].revents;
  }

 private:
  Descriptor event_;
};

}  // namespace saccade
