#include <algorithm>
#include <map>
#include <mutex>

#include "tests/jetson/libraries/stand_ins.h"

namespace stand_in {
namespace {

constexpr std::uint8_t kJunk = 0xdb;
/// Where an NvBuffer keeps its descriptor is not published.
constexpr std::size_t kNvBufferBytes = 1008, kNvBufferDescriptor = 500;
constexpr std::size_t kSurfaceList = 24, kBufferDesc = 24;

struct Descriptors {
  std::mutex mutex;
  std::map<int, Surface*> surfaces;
};

Descriptors& descriptors() {
  static auto& only = *new Descriptors;
  return only;
}

int round_up(int value, int multiple) { return (value + multiple - 1) / multiple * multiple; }

}  // namespace

Surface::Surface(int columns, int rows, Colour colours, bool tiled)
    : width(columns),
      height(rows),
      luma_pitch(round_up(columns, 256)),
      chroma_pitch(luma_pitch + 256),
      colour(colours),
      block_linear(tiled),
      pixels_(
          std::size_t{1} * luma_pitch * rows + std::size_t{1} * chroma_pitch * (rows + 1) / 2 + chroma_pitch,
          kJunk) {
  const std::lock_guard<std::mutex> lock(descriptors().mutex);
  descriptor = 1024;
  while (!descriptors().surfaces.emplace(descriptor, this).second) ++descriptor;
  if (board().jetpack > 4) {
    describe_as_surface();
  } else {
    payload.assign(kNvBufferBytes, '\x5a');
    put(payload.data(), kNvBufferDescriptor, descriptor);
  }
}

Surface::~Surface() {
  free();
  const std::lock_guard<std::mutex> lock(descriptors().mutex);
  descriptors().surfaces.erase(descriptor);
}

/// Thor has the driver of discrete GPUs, under which NVIDIA's samples allocate plain CUDA memory.
void Surface::describe_as_surface() {
  constexpr int kCudaDevice = 2, kSurfaceArray = 4, kNv12 = 6, kNv12Bt709 = 33;
  const bool array = board().jetpack < 7;
  parameters_.assign(board().jetpack == 5 ? 384 : 416, 0);
  char* parameters = parameters_.data();
  put(parameters, 0, width);
  put(parameters, 4, height);
  put(parameters, 8, luma_pitch);
  put(parameters, 12, (colour.bt709 ? kNv12Bt709 : kNv12) + (colour.full_range ? 1 : 0));
  put(parameters, 16, block_linear ? 1 : 0);
  put(parameters, kBufferDesc, std::int64_t{descriptor});
  put(parameters, 40, array ? nullptr : luma());
  put(parameters, 48, 2);
  put(parameters, 84, luma_pitch);
  put(parameters, 88, chroma_pitch);
  put(parameters, 104, luma_pitch * height);
  payload.assign(64, 0);
  put(payload.data(), 8, 1);
  put(payload.data(), 16, array ? kSurfaceArray : kCudaDevice);
  put(payload.data(), kSurfaceList, parameters);
}

Surface* Surface::with_descriptor(int descriptor) {
  const std::lock_guard<std::mutex> lock(descriptors().mutex);
  const auto found = descriptors().surfaces.find(descriptor);
  return found == descriptors().surfaces.end() ? nullptr : found->second;
}

Surface* Surface::at(const void* luma) {
  const std::lock_guard<std::mutex> lock(descriptors().mutex);
  for (const auto& entry : descriptors().surfaces)
    if (entry.second->luma() == luma) return entry.second;
  return nullptr;
}

Surface& Surface::described_by(const void* payload) {
  return *with_descriptor(board().jetpack > 4 ? get<int>(get<void*>(payload, kSurfaceList), kBufferDesc)
                                              : get<int>(payload, kNvBufferDescriptor));
}

void Surface::free() {
  if (freed.exchange(true)) return;
  if (is_held("EGLImage", this)) complain("a surface was freed while it was mapped");
  std::fill(pixels_.begin(), pixels_.end(), kJunk);
}

}  // namespace stand_in
