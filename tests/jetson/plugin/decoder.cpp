// nvv4l2decoder, as gstv4l2videodec.c of JetPack 4 and 5 has it; 6 and 7 are taken to be like 5. A software
// decoder inside it makes the pictures.
#include <gst/video/video.h>

#include <csignal>
#include <cstdio>
#include <optional>
#include <utility>

#include "tests/jetson/plugin/element.h"
#include "tests/jetson/plugin/surface_pool.h"

namespace stand_in {
namespace {

class Decoder {
 public:
  using Type = Subtype<Decoder, GstElement>;

  explicit Decoder(GstElement* element)
      : element_(element), sink_(add_pad(element, "sink")), source_(add_pad(element, "src")) {
    gst_pad_set_chain_function(
        sink_, [](GstPad*, GstObject* self, GstBuffer* buffer) { return Type::of(self).decode(buffer); });
    gst_pad_set_event_function(
        sink_, [](GstPad*, GstObject* self, GstEvent* event) { return Type::of(self).take_event(event); });
  }

  static void init_class(gpointer type) {
    const std::string h264 = "video/x-h264,stream-format=byte-stream,alignment=au";
    describe_element(type, "Codec/Decoder/Video", (board().jetpack < 7 ? h264 + ";image/jpeg" : h264).c_str(),
                     kNvmmCaps);
    G_OBJECT_CLASS(type)->set_property = [](GObject* self, guint, const GValue* value, GParamSpec*) {
      Type::of(self).extra_surfaces_ = static_cast<int>(g_value_get_uint(value));
    };
    g_object_class_install_property(G_OBJECT_CLASS(type), 1,
                                    g_param_spec_uint("num-extra-surfaces", "", "", 0,
                                                      board().jetpack == 4 ? 24 : 55, 1, G_PARAM_WRITABLE));
    GST_ELEMENT_CLASS(type)->change_state = [](GstElement* self, GstStateChange change) {
      const bool stopping = change == GST_STATE_CHANGE_PAUSED_TO_READY;
      if (stopping) Type::of(self).flushing_ = true;
      const GstStateChangeReturn result = GST_ELEMENT_CLASS(Type::parent_class)->change_state(self, change);
      if (stopping) Type::of(self).stop();
      return result;
    };
  }

 private:
  /// Those beyond the pictures that the stream refers to.
  static constexpr int kOwnSurfaces = 2;

  static Decoder& owner_of(GstPad* pad) { return *static_cast<Decoder*>(gst_pad_get_element_private(pad)); }

  void open(const GstCaps* caps) {
    std::puts("Opening in BLOCKING MODE \nNvMMLiteOpen : Block : BlockType = 261 ");
    jpeg_ = gst_structure_has_name(gst_caps_get_structure(caps, 0), "image/jpeg") != FALSE;
    if (jpeg_ && has_fault("JPEG crashes")) std::raise(SIGKILL);
    inner_ =
        GST_ELEMENT(gst_object_ref_sink(gst_element_factory_make(jpeg_ ? "jpegdec" : "avdec_h264", nullptr)));
    if (!jpeg_) g_object_set(inner_, "max-threads", 1, nullptr);
    to_inner_ = GST_PAD(gst_object_ref_sink(gst_pad_new("in", GST_PAD_SRC)));
    from_inner_ = GST_PAD(gst_object_ref_sink(gst_pad_new("out", GST_PAD_SINK)));
    gst_pad_set_element_private(from_inner_, this);
    gst_pad_set_chain_function(from_inner_, [](GstPad* pad, GstObject*, GstBuffer* picture) {
      return owner_of(pad).output(picture);
    });
    gst_pad_set_event_function(from_inner_, [](GstPad* pad, GstObject*, GstEvent* event) {
      return owner_of(pad).pass_event(event);
    });
    gst_pad_set_query_function(from_inner_, [](GstPad*, GstObject*, GstQuery* query) -> gboolean {
      if (GST_QUERY_TYPE(query) != GST_QUERY_ACCEPT_CAPS) return FALSE;
      gst_query_set_accept_caps_result(query, TRUE);
      return TRUE;
    });
    gst_pad_link(to_inner_, GST_PAD(inner_->sinkpads->data));
    gst_pad_link(GST_PAD(inner_->srcpads->data), from_inner_);
    gst_pad_set_active(to_inner_, TRUE);
    gst_pad_set_active(from_inner_, TRUE);
    gst_element_set_state(inner_, GST_STATE_PLAYING);
    gst_pad_push_event(to_inner_, gst_event_new_stream_start("video"));
  }

  /// Closing the device frees its buffers, whoever holds them.
  void stop() {
    hang_if_told_to();
    if (pool_) pool_->free_surfaces();
    pool_.reset();
    if (inner_ == nullptr) return;
    gst_element_set_state(inner_, GST_STATE_NULL);
    gst_object_unref(std::exchange(inner_, nullptr));
    gst_object_unref(to_inner_);
    gst_object_unref(from_inner_);
  }

  gboolean take_event(GstEvent* event) {
    const GstEventType type = GST_EVENT_TYPE(event);
    if (type == GST_EVENT_FLUSH_START || type == GST_EVENT_FLUSH_STOP)
      flushing_ = type == GST_EVENT_FLUSH_START;
    if (type == GST_EVENT_CAPS) return set_format(event);
    if (inner_ == nullptr) return gst_pad_push_event(source_, event);
    const gboolean taken = gst_pad_push_event(to_inner_, event);
    if (type == GST_EVENT_EOS) ended_ = true;
    return taken;
  }

  /// Any change counts: of size, of rate or of profile.
  gboolean set_format(GstEvent* event) {
    GstCaps* caps = nullptr;
    gst_event_parse_caps(event, &caps);
    if (inner_ == nullptr) open(caps);
    const Caps old(gst_pad_get_current_caps(sink_));
    const bool changed = old && gst_caps_is_equal(old.get(), caps) == FALSE;
    const gboolean taken = gst_pad_push_event(to_inner_, event);
    if (changed) stop_capturing();
    return taken;
  }

  /// It asks for its buffers with an allocation query. JetPack 4 then takes them for returned, and 5 waits
  /// for them.
  void stop_capturing() {
    if (!pool_) return;
    note("format change");
    query_allocation();
    board().jetpack == 4 ? pool_->free_surfaces() : pool_->await_all();
    pool_.reset();
  }

  void query_allocation() {
    const Caps caps(gst_pad_get_current_caps(source_));
    GstQuery* query = gst_query_new_allocation(caps.get(), FALSE);
    gst_pad_peer_query(source_, query);
    gst_query_unref(query);
  }

  GstFlowReturn decode(GstBuffer* buffer) {
    // DeepStream, to loop a file, keeps the end from it. What it does after one is taken to be the worst.
    const bool fails = has_fault("nvv4l2decoder");
    if (!fails && !ended_) return gst_pad_push(to_inner_, buffer);
    gst_buffer_unref(buffer);
    if (fails) GST_ELEMENT_ERROR(element_, STREAM, DECODE, ("Failed to process frame."), (nullptr));
    return fails ? GST_FLOW_ERROR : GST_FLOW_OK;
  }

  /// Only the surfaces tell the colour.
  gboolean pass_event(GstEvent* event) {
    if (GST_EVENT_TYPE(event) != GST_EVENT_CAPS) return gst_pad_push_event(source_, event);
    GstCaps* decoded = nullptr;
    gst_event_parse_caps(event, &decoded);
    gst_video_info_from_caps(&info_, decoded);
    gst_event_unref(event);
    if (pool_ && (pool_->format.width != info_.width || pool_->format.height != info_.height))
      stop_capturing();
    const Caps caps(gst_caps_from_string(kNvmmCaps));
    gst_caps_set_simple(caps.get(), "width", G_TYPE_INT, info_.width, "height", G_TYPE_INT, info_.height,
                        "framerate", GST_TYPE_FRACTION, info_.fps_n, info_.fps_d, nullptr);
    return gst_pad_push_event(source_, gst_event_new_caps(caps.get()));
  }

  GstFlowReturn output(GstBuffer* picture) {
    const std::unique_ptr<GstBuffer, void (*)(GstBuffer*)> owned(
        picture, [](GstBuffer* done) { gst_buffer_unref(done); });
    if (GST_VIDEO_INFO_FORMAT(&info_) != GST_VIDEO_FORMAT_I420) return GST_FLOW_NOT_NEGOTIATED;
    if (!pool_) {
      query_allocation();
      const Colour colour{!jpeg_ && info_.colorimetry.matrix == GST_VIDEO_COLOR_MATRIX_BT709,
                          jpeg_ || info_.colorimetry.range == GST_VIDEO_COLOR_RANGE_0_255};
      pool_.emplace(SurfacePool::Format{info_.width, info_.height, colour,
                                        has_fault("openmax") ? "openmax" : "V4l2Memory"},
                    kOwnSurfaces + extra_surfaces_);
    }
    GstBuffer* buffer = nullptr;
    while ((buffer = pool_->try_acquire()) == nullptr && !flushing_) g_usleep(1000);
    if (buffer == nullptr) return GST_FLOW_FLUSHING;
    fill(SurfacePool::surface_of(buffer), picture);
    GST_BUFFER_PTS(buffer) = GST_BUFFER_PTS(picture);
    return gst_pad_push(source_, buffer);
  }

  void fill(Surface& surface, GstBuffer* picture) {
    GstVideoFrame frame;
    gst_video_frame_map(&frame, &info_, picture, GST_MAP_READ);
    const auto row = [&](int plane, int y) {
      return GST_VIDEO_FRAME_COMP_DATA(&frame, plane) +
             std::ptrdiff_t{y} * GST_VIDEO_FRAME_COMP_STRIDE(&frame, plane);
    };
    for (int y = 0; y < surface.height; ++y) std::memcpy(surface.luma(y), row(0, y), surface.width);
    for (int y = 0; y < surface.height / 2; ++y)
      for (int x = 0; x < surface.width; ++x) surface.chroma(y)[x] = row(1 + x % 2, y)[x / 2];
    gst_video_frame_unmap(&frame);
  }

  GstElement* const element_;
  GstPad *const sink_, *const source_;
  GstElement* inner_ = nullptr;
  GstPad *to_inner_ = nullptr, *from_inner_ = nullptr;
  GstVideoInfo info_{};
  std::optional<SurfacePool> pool_;
  int extra_surfaces_ = 1;
  bool jpeg_ = false, ended_ = false;
  std::atomic<bool> flushing_{false};
};

}  // namespace

GType decoder_type() { return Decoder::Type::define("StandInDecoder", GST_TYPE_ELEMENT); }

}  // namespace stand_in
