#include <fmt/core.h>
#include <gst/app/gstappsink.h>
#include <gst/video/video.h>

#include <iterator>
#include <optional>

#include "base/log.h"
#include "pipelines/sources/gst/stream_clock.h"
#include "pipelines/stages/clips/fed_pipeline.h"
#include "pipelines/stages/clips/media.h"
#include "saccade/error.h"

namespace saccade::clips {
namespace {

constexpr std::size_t kBacklogFrames = 3;

/// The best first. One may be installed and still fail, as NVIDIA's does on an Orin Nano.
constexpr const char* kEncoders[] = {
    "nvvidconv ! video/x-raw(memory:NVMM) ! nvv4l2h264enc bitrate=2000000 iframeinterval=15 idrinterval=15",
    "x264enc speed-preset=ultrafast tune=zerolatency threads=1 pass=qual quantizer=26 bitrate=4000 "
    "key-int-max=15",
    "openh264enc bitrate=2000000 gop-size=15",
};

class H264Encoder : public Encoder {
 public:
  bool ready() override { return !pipeline_ || pipeline_->backlog() < kBacklogFrames * frame_bytes_; }

  std::vector<Packet> encode(const Frame& rgb, double pts_ms) override {
    frame_bytes_ = static_cast<std::size_t>(rgb.planes[0].pitch) * rgb.height;
    for (; choice_ < std::size(kEncoders); ++choice_) {
      try {
        if (!pipeline_) open(rgb);
        pipeline_->wait_for_backlog(kBacklogFrames * frame_bytes_);
        pipeline_->push(buffer_of(rgb, pts_ms));
        return collect();
      } catch (const Error& error) {
        log::debug("no clips from {}: {}", kEncoders[choice_], error.what());
        pipeline_.reset();
      }
    }
    throw Error("no H.264 encoder works here");
  }

  std::vector<Packet> finish() override {
    if (!pipeline_) return {};
    try {
      pipeline_->drain();
    } catch (const Error& error) {
      log::warn("a clip may lack its last frames: {}", error.what());
    }
    return collect();
  }

 private:
  void open(const Frame& rgb) {
    pipeline_.emplace(
        fmt::format("video/x-raw,format=RGB,width={},height={},framerate=15/1", rgb.width, rgb.height),
        fmt::format("videoconvert ! video/x-raw,format=I420 ! {} ! h264parse config-interval=-1 ! "
                    "video/x-h264,stream-format=byte-stream,alignment=au ! appsink name=out sync=false",
                    kEncoders[choice_]));
    sink_ = pipeline_->element("out");
    // The sink would hold the end of the stream back until it had been emptied.
    gst::try_set(sink_.get(), "wait-on-eos", "false");
    caps_.reset();
  }

  GstBuffer* buffer_of(const Frame& rgb, double pts_ms) const {
    GstBuffer* buffer = wrap(rgb.planes[0].data, frame_bytes_, rgb.owner);
    gsize offsets[GST_VIDEO_MAX_PLANES] = {};
    gint strides[GST_VIDEO_MAX_PLANES] = {rgb.planes[0].pitch};
    gst_buffer_add_video_meta_full(buffer, GST_VIDEO_FRAME_FLAG_NONE, GST_VIDEO_FORMAT_RGB, rgb.width,
                                   rgb.height, 1, offsets, strides);
    GST_BUFFER_PTS(buffer) = nanoseconds(pts_ms);
    return buffer;
  }

  std::vector<Packet> collect() {
    std::vector<Packet> packets;
    while (const gst::Ref<GstSample> sample{gst_app_sink_try_pull_sample(GST_APP_SINK(sink_.get()), 0)}) {
      GstBuffer* buffer = gst_sample_get_buffer(sample.get());
      const auto time = gst::running_time(gst_sample_get_segment(sample.get()), GST_BUFFER_PTS(buffer));
      if (!time) continue;
      if (!caps_) {
        const gst::Ref<gchar> text(gst_caps_to_string(gst_sample_get_caps(sample.get())));
        caps_ = std::make_shared<const std::string>(text.get());
      }
      // A copy, since a hardware encoder has few buffers.
      const auto bytes = std::make_shared<std::vector<std::uint8_t>>(gst_buffer_get_size(buffer));
      gst_buffer_extract(buffer, 0, bytes->data(), bytes->size());
      packets.push_back({bytes->data(), bytes->size(), bytes, caps_, time->count(), time->count(),
                         !GST_BUFFER_FLAG_IS_SET(buffer, GST_BUFFER_FLAG_DELTA_UNIT)});
    }
    return packets;
  }

  std::size_t choice_ = 0;
  std::size_t frame_bytes_ = 0;
  std::optional<FedPipeline> pipeline_;
  gst::Ref<GstElement> sink_;
  std::shared_ptr<const std::string> caps_;
};

}  // namespace

std::unique_ptr<Encoder> open_encoder() { return std::make_unique<H264Encoder>(); }

}  // namespace saccade::clips
