// Getting frames to where kernels can read them.
#pragma once

#include <vector>

#include "hal/backends/cuda/handles.h"
#include "hal/device/device.h"
#include "hal/device/region.h"

namespace saccade::hal::cuda {

/// Room for one batch's host frames. It grows only when a batch needs more than any before it.
class FrameStage {
 public:
  explicit FrameStage(const Gpu& gpu) : integrated_(gpu.integrated) {}

  /// Returns the slots as kernels later on `stream` can read them. Frames in GPU memory are left where they
  /// are, and a host frame is copied once however many slots read it.
  std::vector<Slot> stage(const std::vector<Slot>& slots, cudaStream_t stream);

 private:
  bool integrated_;  ///< Such a GPU reads pinned memory in place.
  std::size_t capacity_ = 0;
  PinnedBytes pinned_;
  DeviceBytes device_;
  Stream transfers_;
  Event transferred_;
};

/// A copy of a host frame on the current GPU.
Frame upload_frame(const Frame& frame);

}  // namespace saccade::hal::cuda
