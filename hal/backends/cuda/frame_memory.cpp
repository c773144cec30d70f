#include "hal/backends/cuda/frame_memory.h"

#include <algorithm>
#include <iterator>

#include "hal/backends/cuda/entry.h"
#include "hal/backends/cuda/kernels/preprocess.h"
#include "hal/backends/cuda/task.h"
#include "hal/frames/layout.h"
#include "saccade/error.h"

namespace saccade::hal::cuda {
namespace {

std::size_t room_for(const Frame& frame) { return (frames::packed_size(frame) + 255) / 256 * 256; }

bool same_pixels(const Frame& a, const Frame& b) {
  const auto same_plane = [](const Plane& x, const Plane& y) {
    return x.data == y.data && x.pitch == y.pitch;
  };
  return a.memory == b.memory && a.format == b.format && a.width == b.width && a.height == b.height &&
         std::equal(std::begin(a.planes), std::end(a.planes), std::begin(b.planes), same_plane);
}

/// The first slot that reads the same pixels as slot `index`, which may be itself.
std::size_t first_reader(const std::vector<Slot>& slots, std::size_t index) {
  std::size_t first = 0;
  while (!same_pixels(slots[first].frame, slots[index].frame)) ++first;
  return first;
}

dim3 picture_grid(int width, int height, int pictures) {
  return dim3(ceil_div(width, kPictureColumns), ceil_div(height, kPictureRows), pictures);
}

template <int Slots>
std::vector<Launch> preprocess_launches(const PreprocessParams<kFewSlots>& common, const Run& run) {
  static_assert(sizeof(PreprocessParams<Slots>) <= 4096, "a kernel's parameters are limited");
  std::vector<Launch> launches;
  for (int first = 0; first < run.samples; first += Slots) {
    const int count = std::min(Slots, run.samples - first);
    PreprocessParams<Slots> params{common.output + first * common.sample_bytes,
                                   common.sample_bytes,
                                   common.width,
                                   common.height,
                                   common.type,
                                   common.normaliser,
                                   {}};
    if (run.sources != nullptr) std::copy_n(run.sources + first, count, params.sources);
    launches.push_back(make_launch(preprocess_kernel(Slots, params.type),
                                   picture_grid(params.width, params.height, count), kPictureThreads,
                                   params));
  }
  return launches;
}

}  // namespace

std::vector<Slot> FrameStage::stage(const std::vector<Slot>& slots, cudaStream_t stream) {
  std::size_t bytes = 0;
  for (std::size_t i = 0; i < slots.size(); ++i) {
    frames::check_slot(slots[i]);
    if (slots[i].frame.memory == Memory::host && first_reader(slots, i) == i)
      bytes += room_for(slots[i].frame);
  }
  if (bytes == 0) return slots;
  if (bytes > capacity_) {
    const auto room = static_cast<std::int64_t>(bytes + bytes / 4);
    capacity_ = 0, pinned_.reset(), device_.reset();
    pinned_ = allocate_pinned(room);
    if (!integrated_) device_ = allocate_device(room);
    if (!transfers_) transfers_ = make_stream(), transferred_ = make_event(cudaEventDisableTiming);
    capacity_ = room;
  }
  std::size_t at = 0;
  std::vector<Slot> staged = slots;
  for (std::size_t i = 0; i < staged.size(); ++i) {
    Frame& frame = staged[i].frame;
    if (frame.memory != Memory::host) continue;
    if (const std::size_t first = first_reader(slots, i); first != i) {
      std::copy_n(staged[first].frame.planes, std::size(frame.planes), frame.planes);
      frame.memory = Memory::device;
      frame.owner = nullptr;
      continue;
    }
    const std::size_t room = room_for(frame);
    char* address = (integrated_ ? pinned_.get() : device_.get()) + at;
    frame = frames::pack_frame(frame, pinned_.get() + at, address);
    frame.memory = Memory::device;
    if (!integrated_)
      check(cudaMemcpyAsync(address, pinned_.get() + at, room, cudaMemcpyHostToDevice, transfers_.get()),
            "uploading a frame");
    at += room;
  }
  check(cudaEventRecord(transferred_.get(), transfers_.get()), "uploading frames");
  check(cudaStreamWaitEvent(stream, transferred_.get(), 0), "uploading frames");
  return staged;
}

Frame upload_frame(const Frame& frame) {
  if (frame.memory != Memory::host)
    throw InputError("a frame that is already in GPU memory cannot be uploaded");
  std::vector<char> bytes(frames::packed_size(frame));
  const std::shared_ptr<char> device = allocate_device(static_cast<std::int64_t>(bytes.size()));
  Frame copy = frames::pack_frame(frame, bytes.data(), device.get());
  copy_now(device.get(), bytes.data(), bytes.size(), cudaStreamPerThread);
  copy.memory = Memory::device;
  copy.owner = device;
  return copy;
}

Task preprocess_task(const Preprocess& preprocess) {
  Task task{{}, {}, {preprocess.output}};
  task.bind = [=](DeviceMemory& memory) -> Launcher {
    const View& output = preprocess.output;
    const PreprocessParams<kFewSlots> common{memory.pixels(output).data,
                                             memory.sample_bytes(output.buffer),
                                             static_cast<int>(output.dims[3]),
                                             static_cast<int>(output.dims[2]),
                                             output.type,
                                             frames::make_normaliser(preprocess),
                                             {}};
    return [=](const Run& run) {
      return run.samples <= kFewSlots ? preprocess_launches<kFewSlots>(common, run)
                                      : preprocess_launches<kManySlots>(common, run);
    };
  };
  return task;
}

Frame snapshot(const Slot& slot, int width, int height) {
  const Frame& frame = slot.frame;
  cudaPointerAttributes where{};
  if (frame.memory == Memory::device &&
      cudaPointerGetAttributes(&where, frame.planes[0].data) == cudaSuccess && where.device >= 0)
    use_gpu(where.device);
  // Freeing pinned memory waits for the whole GPU, detectors included, so each thread keeps what it has.
  thread_local PinnedBytes pinned;
  thread_local std::int64_t capacity = 0;
  const std::int64_t bytes = std::int64_t{3} * width * height;
  if (bytes > capacity) pinned = allocate_pinned(bytes), capacity = bytes;

  const SnapshotParams params{reinterpret_cast<std::uint8_t*>(pinned.get()), width, height,
                              frames::make_source(slot, {0, 0, width, height})};
  enqueue(make_launch(snapshot_kernel(), picture_grid(width, height, 1), kPictureThreads, params),
          cudaStreamPerThread);
  check(cudaStreamSynchronize(cudaStreamPerThread), "taking a snapshot");
  const auto pixels = std::make_shared<std::vector<char>>(pinned.get(), pinned.get() + bytes);
  Frame copy;
  copy.width = width, copy.height = height;
  copy.planes[0] = {pixels->data(), 3 * width, 0};
  copy.owner = pixels;
  return copy;
}

}  // namespace saccade::hal::cuda
