#include "hal/backends/opencl/frames.h"

#include <algorithm>
#include <limits>
#include <vector>

#include "hal/frames/layout.h"
#include "saccade/error.h"

namespace saccade::hal::opencl {
namespace {

/// An uploaded frame's owner has this as its deleter, by which it is known again.
struct Resident {
  const Context* context;
  std::shared_ptr<cl::OpaqueMemory> memory;
  Frame frame;

  void operator()(const std::vector<char>* bytes) const { delete bytes; }
};

/// Where each plane lies when they follow one another with their own pitches.
struct Extent {
  std::int64_t offset, bytes;
};

std::vector<Extent> extents_of(const Frame& frame) {
  std::vector<Extent> extents;
  std::int64_t offset = 0;
  for (const frames::PlaneSize& size : frames::plane_sizes(frame)) {
    const std::int64_t pitch = frame.planes[extents.size()].pitch;
    extents.push_back({offset, pitch * (size.rows - 1) + size.row_bytes});
    offset += pitch * size.rows;
  }
  return extents;
}

bool same_pixels(const Frame& a, const Frame& b) {
  return a.width == b.width && a.height == b.height && a.format == b.format &&
         std::equal(std::begin(a.planes), std::end(a.planes), std::begin(b.planes),
                    [](const Plane& x, const Plane& y) { return x.data == y.data && x.pitch == y.pitch; });
}

PackedSource pack_source(const Slot& slot, const Placement& placement, const std::vector<Extent>& extents) {
  const Source s = frames::make_source(slot, placement);
  PackedSource packed{{},
                      {},
                      {},
                      s.kind,
                      s.width,
                      s.height,
                      s.left % 2,
                      s.top % 2,
                      s.chroma_rows_halved,
                      s.quarter_turns,
                      placement,
                      s.ratio_x,
                      s.ratio_y,
                      s.luma_gain,
                      s.luma_offset,
                      s.red_v,
                      s.green_u,
                      s.green_v,
                      s.blue_u};
  for (std::size_t c = 0; c < 3; ++c) {
    const std::size_t plane = std::min(c, extents.size() - 1);
    const std::uint64_t within =
        s.component[c] - reinterpret_cast<std::uintptr_t>(slot.frame.planes[plane].data);
    packed.start[c] = static_cast<std::uint32_t>(extents[plane].offset + within);
    packed.pitch[c] = s.pitch[c];
    packed.stride[c] = c == 0 ? s.step : s.chroma_step;
  }
  return packed;
}

}  // namespace

void check_readable(const Slot& slot) {
  frames::check_slot(slot);
  if (slot.frame.memory != Memory::host)
    throw InputError("a frame is in CUDA's memory, which the opencl backend cannot read");
  const Extent last = extents_of(slot.frame).back();
  if (last.offset + last.bytes > std::numeric_limits<std::uint32_t>::max())
    throw InputError("a frame's planes have over 4 GiB, which is the opencl backend's limit");
}

Frame upload_frame(const Frame& frame, const Context& context) {
  check_readable(frame);
  auto bytes = std::make_unique<std::vector<char>>(frames::packed_size(frame));
  Frame copy = frames::pack_frame(frame, bytes->data(), bytes->data());
  Resident resident{&context, context.allocate(static_cast<std::int64_t>(bytes->size()), bytes->data()),
                    copy};
  copy.owner = std::shared_ptr<const std::vector<char>>(bytes.release(), std::move(resident));
  return copy;
}

FrameStage::Staged FrameStage::stage(const Slot& slot, const Slot* previous, const Placement& placement,
                                     cl::Queue queue) {
  const Frame& frame = slot.frame;
  const std::vector<Extent> extents = extents_of(frame);
  const PackedSource source = pack_source(slot, placement, extents);
  const auto* resident = std::get_deleter<Resident>(frame.owner);
  if (resident != nullptr && resident->context == &context_ && same_pixels(resident->frame, frame))
    return {resident->memory.get(), source};
  if (previous != nullptr && previous->frame.owner == frame.owner && same_pixels(previous->frame, frame))
    return {memory_.get(), source};

  // A driver keeps a released buffer until the work that uses it is done.
  if (const std::int64_t bytes = extents.back().offset + extents.back().bytes; bytes > capacity_) {
    memory_ = context_.allocate(bytes);
    capacity_ = bytes;
  }
  for (std::size_t i = 0; i < extents.size(); ++i)
    check_work(api().EnqueueWriteBuffer(queue, memory_.get(), 0, extents[i].offset, extents[i].bytes,
                                        frame.planes[i].data, 0, nullptr, nullptr),
               "copy a frame");
  return {memory_.get(), source};
}

}  // namespace saccade::hal::opencl
