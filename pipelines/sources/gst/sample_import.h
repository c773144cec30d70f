// From a GstSample to a Frame that views its pixels where they lie.
#pragma once

#include "pipelines/sources/gst/support.h"
#include "saccade/frame.h"

namespace saccade::gst {

constexpr const char* kCudaFeature = "memory:CUDAMemory";
constexpr const char* kNvmmFeature = "memory:NVMM";

/// The context that makes NVDEC decode into the detector's own CUDA context. It is null where GStreamer is
/// older than 1.22, and it is never released.
GstContext* cuda_context(int gpu);

/// Gives an NVDEC element an empty display, or it would try Wayland, X and EGL each time that it opens.
void withhold_display(GstElement* decoder);

/// The frame's owner holds the buffer, and `token` too if the memory dies with its pipeline. Throws Error
/// where the GPU cannot read it.
Frame to_frame(GstSample* sample, int gpu, const std::shared_ptr<const void>& token);

}  // namespace saccade::gst
