// What `saccadedetect` does with a stream's buffers, apart from being an element.
#pragma once

#include "pipelines/core/result.h"
#include "pipelines/sources/gst/sample_import.h"
#include "runtime/engine/engine.h"

namespace saccade::element {

/// A loaded model. All but `gpu` is for the streaming thread.
class BufferDetector {
 public:
  explicit BufferDetector(const ModelOptions& options);

  /// -1 for the CPU.
  int gpu() const { return gpu_; }

  /// Reads the buffer where it lies, and is done with it on return. The result has no time and no index.
  FrameResult detect(GstBuffer* buffer, GstCaps* caps, int rotation);

  /// Upstream is about to free its buffers, or waits to have them all back.
  void release_buffers() { importer_.unregister_buffers(); }

 private:
  gst::Ref<GstCaps> readable_caps(GstBuffer* buffer, GstCaps* caps);

  engine::Engine engine_;
  const int gpu_;
  const std::shared_ptr<const std::vector<std::string>> labels_;
  gst::SampleImporter importer_;
  bool warned_of_copies_ = false;
};

/// Takes `buffer`, and returns it with a GstVideoRegionOfInterestMeta for each detection. One that is shared
/// is replaced by another of the same memory. `rotation` is what `detect` was given.
GstBuffer* attach_regions(GstBuffer* buffer, const FrameResult& result, int rotation);

}  // namespace saccade::element
