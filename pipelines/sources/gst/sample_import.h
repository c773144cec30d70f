// From a decoded buffer to a Frame that views its pixels where they lie.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>

#include "hal/frames/import.h"
#include "pipelines/sources/gst/frame_sink.h"
#include "saccade/frame.h"

namespace saccade::gst {

/// What can be read where it lies, in each kind of memory.
constexpr const char* kHostCaps =
    "video/x-raw,format={NV12,I420,YV12,YUY2,UYVY,RGB,BGR,RGBA,BGRA,RGBx,BGRx,GRAY8}";
constexpr const char* kCudaCaps = "video/x-raw(memory:CUDAMemory),format={NV12,I420,RGBA,BGRA}";
constexpr const char* kNvmmCaps = "video/x-raw(memory:NVMM),format={NV12,I420,UYVY,YUY2,RGBA,BGRx}";

/// The context that makes NVDEC decode into the detector's own CUDA context. It is null where GStreamer is
/// older than 1.22, and it is never released.
GstContext* cuda_context(int gpu);

/// Whether a buffer is CUDA memory in the context of that GPU's detectors, and so can be read in place.
bool is_in_cuda_context(GstBuffer* buffer, int gpu);

/// Gives an NVDEC element an empty display, or it would try Wayland, X and EGL each time that it opens.
void withhold_display(GstElement* decoder);

/// How many buffers the pool that this one is from can have; 0 where there is no limit.
int pool_size_of(const GstBuffer* buffer);

/// For one pipeline. Each buffer of an NVMM pool is registered with the GPU once, and not for every frame.
class SampleImporter {
 public:
  explicit SampleImporter(int gpu) : gpu_(gpu) {}

  /// The frame's owner holds the buffer, and `pipeline` too if the memory dies with that. Throws Error where
  /// the GPU cannot read it.
  Frame to_frame(const Sample& sample, const std::shared_ptr<const void>& pipeline);

  /// Call it, from any thread, before the pool is freed.
  void unregister_buffers();

 private:
  struct Registration {
    std::uint64_t surface = 0;
    Frame frame;  ///< Its owner is the registration alone.
  };

  Frame registered(GstBuffer* buffer, const hal::frames::NvmmBuffer& payload, const Frame& format);

  const int gpu_;
  std::mutex mutex_;
  Ref<GstBufferPool> pool_;
  /// JetPack 5 frees its GstMemory objects with no notice, so nothing can be hung on them.
  std::map<const GstMemory*, Registration> registrations_;
};

}  // namespace saccade::gst
