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

 private:
  int fd_;
};

/// Lets one thread end another's wait on a descriptor. A ring is kept until it is heard.
class Bell {
 public:
  Bell() : event_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
    if (!event_) throw Error("out of file descriptors");
  }

  int descriptor() const { return event_.get(); }
  void ring() const { eventfd_write(event_.get(), 1); }

  /// Waits for a ring, for `other`, or for the timeout. Returns what happened to `other`.
  short wait(std::chrono::milliseconds timeout, pollfd other = {-1, 0, 0}) const {
    pollfd both[] = {{event_.get(), POLLIN, 0}, other};
    eventfd_t rings = 0;
    if (poll(both, 2, static_cast<int>(timeout.count())) > 0 && both[0].revents != 0)
      eventfd_read(event_.get(), &rings);
    return both[1].revents;
  }

 private:
  Descriptor event_;
};

}  // namespace saccade
