// The end of a source's pipeline, where decoded buffers are lent out and given back.
#pragma once

#include <functional>
#include <optional>

#include "pipelines/sources/gst/support.h"

namespace saccade::gst {

struct Sample {
  std::shared_ptr<GstBuffer> buffer;
  Ref<GstCaps> caps;
  GstSegment segment;
};

/// An appsink that keeps no buffer once it has been pulled, and that never drops: frames are dropped in the
/// batcher, where they are counted. It must outlive the pipeline's streaming.
class FrameSink {
 public:
  /// A decoder asks for its buffers back before it frees them. `on_reclaim` is called then, on its thread,
  /// once every NVMM buffer has been let go of.
  explicit FrameSink(std::function<void()> on_reclaim);
  FrameSink(const FrameSink&) = delete;
  FrameSink& operator=(const FrameSink&) = delete;

  GstElement* element() const { return element_.get(); }

  /// Waits at most `kReadTimeout`.
  std::optional<Sample> pull();
  bool at_end() const;

  /// Gives back what has not been pulled, and takes no more. Call it before the pipeline stops, since a
  /// decoder may be waiting for those buffers.
  void stop();

 private:
  struct Loans;

  GstPadProbeReturn on_buffer(GstPad* pad, GstPadProbeInfo* info);
  GstPadProbeReturn on_query(GstQuery* query);

  const std::function<void()> on_reclaim_;
  const std::shared_ptr<Loans> loans_;
  const Ref<GstElement> element_;
};

}  // namespace saccade::gst
