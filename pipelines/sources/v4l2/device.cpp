#include "pipelines/sources/v4l2/device.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "saccade/error.h"

namespace saccade::v4l2 {

Device::Device(const std::string& path)
    : path_(path), descriptor_(open(path.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC)) {
  if (descriptor_ < 0 && errno == ENOENT)
    throw InputError(path + " does not exist: check that the camera is plugged in");
  if (descriptor_ < 0) fail("open");
  v4l2_capability capability{};
  attempt(VIDIOC_QUERYCAP, &capability);
  const bool own = (capability.capabilities & V4L2_CAP_DEVICE_CAPS) != 0;
  const unsigned can = own ? capability.device_caps : capability.capabilities;
  if ((can & V4L2_CAP_VIDEO_CAPTURE) == 0) type_ = V4L2_BUF_TYPE_VIDEO_CAPTURE_MPLANE;
  if ((can & V4L2_CAP_STREAMING) != 0 &&
      (can & (V4L2_CAP_VIDEO_CAPTURE | V4L2_CAP_VIDEO_CAPTURE_MPLANE)) != 0)
    return;
  close(descriptor_);
  throw InputError(path + " does not capture video: a USB camera's second node gives only metadata");
}

Device::~Device() { close(descriptor_); }

bool Device::attempt(unsigned long request, void* argument) const {
  int status = 0;
  do {
    status = ioctl(descriptor_, request, argument);
  } while (status < 0 && errno == EINTR);
  return status >= 0;
}

void Device::demand(unsigned long request, void* argument, const char* what) const {
  if (!attempt(request, argument)) fail(what);
}

void Device::fail(const char* what) const {
  const int cause = errno;
  const char* words = cause == ENODEV   ? "it was unplugged"
                      : cause == EBUSY  ? "another program is using it"
                      : cause == EACCES ? "permission denied: join the group video"
                      : cause == ENOSPC ? "the USB bus is full: ask for mjpeg or a smaller size"
                                        : std::strerror(cause);
  throw Error(fmt::format("cannot {} {}: {}", what, path_, words));
}

}  // namespace saccade::v4l2
