#include "pipelines/sources/v4l2/buffers.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>

#include "base/log.h"
#include "hal/frames/import.h"
#include "pipelines/sources/common/source.h"
#include "saccade/error.h"

namespace saccade::v4l2 {
namespace {

/// The driver keeps two to fill while the rest are lent out.
constexpr unsigned kBuffers = sources::kFramesLent + 2;

template <class Action>
bool works(const char* route, const Action& action) {
  try {
    action();
    return true;
  } catch (const Error& error) {
    log::debug("V4L2 without {}: {}", route, error.what());
    return false;
  }
}

}  // namespace

/// A v4l2_buffer that hides the difference between the single- and multi-planar interfaces.
struct Buffers::Request : v4l2_buffer {
  Request(const Device& device, v4l2_memory kind, unsigned slot) : v4l2_buffer{}, planar(device.planar()) {
    type = device.type();
    memory = kind;
    index = slot;
    if (planar) m.planes = &plane;
    if (planar) length = 1;
  }

  __u32& capacity() { return planar ? plane.length : length; }
  unsigned long& user_address() { return planar ? plane.m.userptr : m.userptr; }
  __u32 offset() const { return planar ? plane.m.mem_offset : m.offset; }
  __u32 used() const { return planar ? plane.bytesused : bytesused; }
  v4l2_buffer* get() { return this; }

  bool planar;
  v4l2_plane plane{};
};

std::shared_ptr<Buffers> Buffers::start(std::unique_ptr<Device> device, std::size_t bytes, int gpu) {
  auto buffers = std::make_shared<Buffers>();
  Buffers& self = *buffers;
  self.device_ = std::move(device);
  try {
    if (gpu < 0 || !works("USERPTR", [&] { self.use_pinned(bytes, gpu); })) {
      self.use_mapped();
      if (gpu >= 0 && !works("DMABUF", [&] { self.export_to(gpu); }))
        works("registered memory", [&] { self.register_with(gpu); });
      self.queue_all();
    }
    v4l2_buf_type type = self.device_->type();
    self.device_->demand(VIDIOC_STREAMON, &type, "start");
  } catch (...) {
    self.stop();
    throw;
  }
  return buffers;
}

void Buffers::stop() {
  const std::lock_guard<std::mutex> lock(mutex_);
  v4l2_buf_type type = device_->type();
  device_->attempt(VIDIOC_STREAMOFF, &type);
  request(0);  // From Linux 5.0 this frees the device even while a frame is still mapped.
  device_.reset();
}

unsigned Buffers::request(unsigned count) {
  v4l2_requestbuffers wanted{};
  wanted.count = count;
  wanted.type = device_->type();
  wanted.memory = memory_;
  return device_->attempt(VIDIOC_REQBUFS, &wanted) ? wanted.count : 0;
}

void Buffers::use_pinned(std::size_t bytes, int gpu) {
  memory_ = V4L2_MEMORY_USERPTR;
  slots_.resize(request(kBuffers));
  if (slots_.empty()) device_->fail("lend buffers to");
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  for (Slot& slot : slots_) {
    slot.bytes = (bytes + page - 1) / page * page;
    const hal::frames::SharedMemory memory = hal::frames::allocate_pinned(slot.bytes, gpu);
    slot = {nullptr, memory.owner, memory.host, memory.device, slot.bytes};
  }
  queue_all();  // A driver may take USERPTR and still refuse these pages.
  sharing_ = "pinned memory (USERPTR), read in place";
}

void Buffers::use_mapped() {
  request(0);
  slots_.clear();
  memory_ = V4L2_MEMORY_MMAP;
  slots_.resize(request(kBuffers));
  if (slots_.empty()) device_->fail("get buffers from");
  for (unsigned i = 0; i < slots_.size(); ++i) {
    Request buffer(*device_, memory_, i);
    device_->demand(VIDIOC_QUERYBUF, buffer.get(), "get buffers from");
    const std::size_t bytes = buffer.capacity();
    void* host =
        mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, device_->descriptor(), buffer.offset());
    if (host == MAP_FAILED) device_->fail("map the buffers of");
    slots_[i] = {{host, [bytes](void* mapped) { munmap(mapped, bytes); }}, nullptr, host, host, bytes};
  }
}

void Buffers::export_to(int gpu) {
  std::vector<Slot> shared = slots_;
  for (unsigned i = 0; i < shared.size(); ++i) {
    v4l2_exportbuffer exported{};
    exported.type = device_->type();
    exported.index = i;
    exported.flags = O_RDWR | O_CLOEXEC;
    device_->demand(VIDIOC_EXPBUF, &exported, "export the buffers of");
    const std::unique_ptr<int, void (*)(int*)> closer(&exported.fd, [](int* fd) { close(*fd); });
    const hal::frames::SharedMemory memory = hal::frames::import_dmabuf(exported.fd, shared[i].bytes, gpu);
    shared[i].shared = memory.owner;
    shared[i].address = memory.device;
  }
  slots_ = std::move(shared);
  sharing_ = "the driver's memory (DMABUF), read in place";
}

void Buffers::register_with(int gpu) {
  std::vector<Slot> shared = slots_;
  for (Slot& slot : shared) {
    const hal::frames::SharedMemory memory = hal::frames::register_host(slot.host, slot.bytes, gpu);
    slot.shared = memory.owner;
    slot.address = memory.device;
  }
  slots_ = std::move(shared);
  sharing_ = "the driver's memory (MMAP), read in place";
}

bool Buffers::queue(unsigned index) {
  const std::lock_guard<std::mutex> lock(mutex_);
  if (!device_) return false;
  Request buffer(*device_, memory_, index);
  if (memory_ == V4L2_MEMORY_USERPTR) {
    buffer.user_address() = reinterpret_cast<unsigned long>(slots_[index].host);
    buffer.capacity() = static_cast<__u32>(slots_[index].bytes);
  }
  return device_->attempt(VIDIOC_QBUF, buffer.get());
}

void Buffers::queue_all() {
  for (unsigned i = 0; i < slots_.size(); ++i)
    if (!queue(i)) device_->fail("queue a buffer on");
}

std::optional<Filled> Buffers::next(std::chrono::milliseconds timeout) {
  pollfd waiting{device_->descriptor(), POLLIN, 0};
  if (poll(&waiting, 1, static_cast<int>(timeout.count())) <= 0) return std::nullopt;
  Request buffer(*device_, memory_, 0);
  if (!device_->attempt(VIDIOC_DQBUF, buffer.get())) {
    if (errno != EAGAIN) device_->fail("read from");
    poll(nullptr, 0, 5);  // Older kernels wake at once while every buffer is lent out.
    return std::nullopt;
  }
  Filled filled;
  filled.data = slots_.at(buffer.index).address;
  filled.bytes = buffer.used();
  filled.damaged = (buffer.flags & V4L2_BUF_FLAG_ERROR) != 0;
  filled.owner = {filled.data,
                  [self = shared_from_this(), index = buffer.index](const void*) { self->queue(index); }};
  // Some drivers claim the monotonic clock and use another.
  const sources::SteadyClock::time_point now = sources::SteadyClock::now();
  const sources::SteadyClock::time_point stamp(std::chrono::seconds(buffer.timestamp.tv_sec) +
                                               std::chrono::microseconds(buffer.timestamp.tv_usec));
  filled.captured = stamp <= now && now - stamp < std::chrono::seconds(2) ? stamp : now;
  return filled;
}

}  // namespace saccade::v4l2
