#include "bindings/gstreamer/detection.h"

#include <gst/video/video.h>

#include <cmath>

#include "base/log.h"
#include "pipelines/batching/worker.h"
#include "runtime/load/open.h"

namespace saccade::element {
namespace {

engine::Engine stream_engine(const ModelOptions& options) {
  engine::Options how;
  how.trim_padding = true;  // As `saccade detect` does for a video.
  return load::open_engine(load::load_to_run(options, {}), {}, how);
}

/// From the upright picture's pixels to those of the buffer.
Detection as_stored(Detection box, const FrameResult& upright, int rotation) {
  auto width = static_cast<float>(upright.width), height = static_cast<float>(upright.height);
  for (; rotation > 0; rotation -= 90) {
    box = {box.class_id, box.score, box.y1, width - box.x2, box.y2, width - box.x1};
    std::swap(width, height);
  }
  return box;
}

}  // namespace

BufferDetector::BufferDetector(const ModelOptions& options)
    : engine_(stream_engine(options)),
      gpu_(batching::gpu_of(engine_)),
      labels_(std::make_shared<std::vector<std::string>>(engine_.model().labels)),
      importer_(gpu_) {}

FrameResult BufferDetector::detect(GstBuffer* buffer, GstCaps* caps, int rotation) {
  const gst::Sample borrowed{{buffer, [](GstBuffer*) {}}, readable_caps(buffer, caps), {}};
  Frame frame = importer_.to_frame(borrowed, nullptr);
  frame.rotation = rotation;
  FrameResult result;
  result.width = frame.upright_width();
  result.height = frame.upright_height();
  result.labels = labels_;
  hal::Slot slot(std::move(frame));
  const float stored = gst::pixel_aspect_of(caps);
  slot.region.pixel_aspect = rotation % 180 == 0 ? stored : 1 / stored;
  engine_.submit({engine::Input{std::move(slot), true}});
  static_cast<Instances&>(result) = engine::instances_of(std::move(engine_.collect().front()));
  return result;
}

/// CUDA memory that the detector cannot reach is mapped as system memory, which downloads it.
gst::Ref<GstCaps> BufferDetector::readable_caps(GstBuffer* buffer, GstCaps* caps) {
  if (gpu_ < 0 && gst::has_feature(caps, gst::kNvmmFeature))
    throw Error("the model runs on no CUDA GPU, so it cannot read NVMM: put nvvidconv ! video/x-raw first");
  if (!gst::has_feature(caps, gst::kCudaFeature) || gst::is_in_cuda_context(buffer, gpu_))
    return gst::Ref<GstCaps>(gst_caps_ref(caps));
  if (!std::exchange(warned_of_copies_, true))
    log::warn("each frame is copied to the host, since it is not in the model's CUDA context");
  gst::Ref<GstCaps> on_host(gst_caps_copy(caps));
  gst_caps_set_features(on_host.get(), 0, nullptr);
  return on_host;
}

GstBuffer* attach_regions(GstBuffer* buffer, const FrameResult& result, int rotation) {
  if (result.detections.empty()) return buffer;
  if (gst_buffer_is_writable(buffer) == FALSE) {
    const gst::Ref<GstBuffer> shared(buffer);
    buffer = gst_buffer_copy(shared.get());
    gst_buffer_add_parent_buffer_meta(buffer, shared.get());  // or its pool would take the memory back
  }
  gint id = 0;
  for (const Detection& found : result.detections) {
    const Detection box = as_stored(found, result, rotation);
    const auto left = static_cast<guint>(std::lround(box.x1)), top = static_cast<guint>(std::lround(box.y1));
    GstVideoRegionOfInterestMeta* region =
        gst_buffer_add_video_region_of_interest_meta(buffer, result.label(found).c_str(), left, top,
                                                     std::lround(box.x2) - left, std::lround(box.y2) - top);
    region->id = id++;
    gst_video_region_of_interest_meta_add_param(
        region, gst_structure_new("detection", "label_id", G_TYPE_INT, found.class_id, "confidence",
                                  G_TYPE_DOUBLE, static_cast<double>(found.score), nullptr));
  }
  return buffer;
}

}  // namespace saccade::element
