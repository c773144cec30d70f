#include "pipelines/drawing/video_writer.h"

#include <fmt/core.h>
#include <gst/app/gstappsrc.h>
#include <gst/video/video.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <optional>

#include "base/files.h"
#include "pipelines/sources/gst/support.h"
#include "saccade/error.h"

namespace saccade::drawing {
namespace {

using gst::Ref;

constexpr double kDefaultIntervalMs = 40;
constexpr guint64 kQueuedPictures = 4;

std::string encoding_for(const std::string& path) {
  const bool x264 = gst::has_element("x264enc");
  const bool h264 = x264 || gst::has_element("openh264enc");
  const std::string extension = extension_of(path);
  const char* muxer = extension == ".mkv"   ? "matroskamux"
                      : extension == ".avi" ? "avimux"
                      : extension == ".mov" ? "qtmux"
                      : extension == ".mp4" ? (h264 ? "mp4mux" : "qtmux")
                                            : nullptr;
  if (muxer == nullptr) throw InputError(path + ": a video's name must end in .mp4, .mov, .mkv or .avi");
  // 1:4:0:0 is JPEG's full-range BT.601.
  if (!h264) return fmt::format("video/x-raw,format=I420,colorimetry=1:4:0:0 ! jpegenc ! {}", muxer);
  return fmt::format("video/x-raw,format=I420 ! {} ! h264parse ! {}",
                     x264 ? "x264enc speed-preset=superfast bframes=0 pass=qual quantizer=22 bitrate=50000"
                          : "openh264enc bitrate=6000000",
                     muxer);
}

GstClockTime clock_time(double ms) { return static_cast<GstClockTime>(std::llround(ms * GST_MSECOND)); }

class Writer : public VideoWriter {
 public:
  explicit Writer(const std::string& path)
      : path_(path),
        partial_(fmt::format("{}.{}.part", path, getpid())),
        pipeline_(gst::parse("appsrc name=in format=time ! videoconvert ! " + encoding_for(path) +
                             " ! filesink name=out")),
        source_(gst_bin_get_by_name(GST_BIN(pipeline_.get()), "in")),
        bus_(gst_element_get_bus(pipeline_.get())) {
    const Ref<GstElement> sink(gst_bin_get_by_name(GST_BIN(pipeline_.get()), "out"));
    gst::try_set(sink.get(), "location", partial_);
  }
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  ~Writer() override {
    gst_element_set_state(pipeline_.get(), GST_STATE_NULL);
    std::remove(partial_.c_str());
  }

  /// Each picture waits for the next, which tells how long it lasts.
  void write(Image picture, double pts_ms) override {
    if (held_) {
      interval_ms_ = std::max(1.0, pts_ms - held_ms_);
      push();
    }
    held_ = std::move(picture);
    held_ms_ = pts_ms;
  }

  void finish() override {
    if (!held_) return;
    push();
    gst_app_src_end_of_stream(GST_APP_SRC(source_.get()));
    listen(GST_CLOCK_TIME_NONE);
    gst_element_set_state(pipeline_.get(), GST_STATE_NULL);
    if (std::rename(partial_.c_str(), path_.c_str()) != 0) fail(std::strerror(errno));
  }

 private:
  void start() {
    const long centihertz = std::lround(100 * std::clamp(1000 / interval_ms_, 1.0, 240.0));
    gst::try_set(
        source_.get(), "caps",
        fmt::format("video/x-raw,format=RGB,width={},height={},framerate={}/100,pixel-aspect-ratio=1/1",
                    held_->width, held_->height, centihertz));
    started_ = true;
    if (gst_element_set_state(pipeline_.get(), GST_STATE_PLAYING) != GST_STATE_CHANGE_FAILURE) return;
    listen(0);
    fail("the encoder did not start");
  }

  void push() {
    if (!started_) start();
    auto* source = GST_APP_SRC(source_.get());
    // A blocking appsrc would wait for ever after an error.
    listen(0);
    while (gst_app_src_get_current_level_bytes(source) > kQueuedPictures * held_->pixels.size())
      listen(2 * GST_MSECOND);

    auto* picture = new Image(std::move(*held_));
    held_.reset();
    const gsize size = picture->pixels.size();
    GstBuffer* buffer =
        gst_buffer_new_wrapped_full(GST_MEMORY_FLAG_READONLY, picture->pixels.data(), size, 0, size, picture,
                                    [](gpointer done) { delete static_cast<Image*>(done); });
    gsize offsets[GST_VIDEO_MAX_PLANES] = {};
    gint strides[GST_VIDEO_MAX_PLANES] = {3 * picture->width};
    gst_buffer_add_video_meta_full(buffer, GST_VIDEO_FRAME_FLAG_NONE, GST_VIDEO_FORMAT_RGB, picture->width,
                                   picture->height, 1, offsets, strides);
    GST_BUFFER_PTS(buffer) = clock_time(elapsed_ms_);
    GST_BUFFER_DURATION(buffer) = clock_time(interval_ms_);
    elapsed_ms_ += interval_ms_;
    gst_app_src_push_buffer(source, buffer);
  }

  /// Waits for the end or for `timeout`, and throws an error that comes first.
  void listen(GstClockTime timeout) {
    const auto types = static_cast<GstMessageType>(GST_MESSAGE_ERROR | GST_MESSAGE_EOS);
    const Ref<GstMessage> message(gst_bus_timed_pop_filtered(bus_.get(), timeout, types));
    if (message && GST_MESSAGE_TYPE(message.get()) == GST_MESSAGE_ERROR)
      fail(gst::describe_error(message.get()));
  }

  [[noreturn]] void fail(const std::string& cause) const {
    throw Error("cannot write " + path_ + ": " + cause);
  }

  const std::string path_;
  const std::string partial_;
  const Ref<GstElement> pipeline_;
  const Ref<GstElement> source_;
  const Ref<GstBus> bus_;
  std::optional<Image> held_;
  double held_ms_ = 0;
  double interval_ms_ = kDefaultIntervalMs;
  double elapsed_ms_ = 0;
  bool started_ = false;
};

}  // namespace

std::unique_ptr<VideoWriter> open_video_writer(const std::string& path) {
  return std::make_unique<Writer>(path);
}

}  // namespace saccade::drawing
