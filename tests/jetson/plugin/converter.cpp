// nvvidconv, as gstnvvconv.c of JetPack 4 has it. It passes NVMM on, or copies it to the host.
#include <gst/video/video.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "tests/jetson/plugin/element.h"
#include "tests/jetson/plugin/surface_pool.h"

namespace stand_in {
namespace {

constexpr const char* kHostCaps = "video/x-raw,format={NV12,I420}";

/// The host's formats are all BT.601 of limited range, and the converter keeps colours by changing the
/// numbers.
std::array<std::uint8_t, 3> to_bt601(Colour from, float y, float u, float v) {
  y = from.full_range ? y * 219 / 255 : y - 16;
  u = (u - 128) * (from.full_range ? 224.F / 255 : 1);
  v = (v - 128) * (from.full_range ? 224.F / 255 : 1);
  const auto byte = [](float value) {
    return static_cast<std::uint8_t>(std::clamp(std::round(value), 0.F, 255.F));
  };
  if (!from.bt709) return {byte(16 + y), byte(128 + u), byte(128 + v)};
  return {byte(16 + y + 0.0993F * u + 0.1917F * v), byte(128 + 0.9899F * u - 0.1107F * v),
          byte(128 - 0.0725F * u + 0.9834F * v)};
}

class Converter {
 public:
  using Type = Subtype<Converter, GstElement>;

  explicit Converter(GstElement* element) : source_(add_pad(element, "src")) {
    GstPad* sink = add_pad(element, "sink");
    gst_pad_set_chain_function(
        sink, [](GstPad*, GstObject* self, GstBuffer* buffer) { return Type::of(self).convert(buffer); });
    gst_pad_set_event_function(sink, [](GstPad* pad, GstObject* self, GstEvent* event) {
      return GST_EVENT_TYPE(event) == GST_EVENT_CAPS ? Type::of(self).set_caps(event)
                                                     : gst_pad_event_default(pad, self, event);
    });
    gst_pad_set_query_function(sink, [](GstPad* pad, GstObject* self, GstQuery* query) -> gboolean {
      if (GST_QUERY_TYPE(query) != GST_QUERY_ALLOCATION) return gst_pad_query_default(pad, self, query);
      return Type::of(self).passes_on_ && gst_pad_peer_query(Type::of(self).source_, query);
    });
  }

  static void init_class(gpointer type) {
    describe_element(type, "Filter/Converter/Video", kNvmmCaps,
                     (kNvmmCaps + std::string(";") + kHostCaps).c_str());
  }

 private:
  /// It states no colorimetry of its own.
  gboolean set_caps(GstEvent* event) {
    GstCaps* in = nullptr;
    gst_event_parse_caps(event, &in);
    passes_on_ = gst_pad_peer_query_accept_caps(source_, in) != FALSE;
    if (passes_on_) return gst_pad_push_event(source_, event);
    gst_video_info_from_caps(&info_, in);
    gst_event_unref(event);
    const Caps offered(gst_caps_from_string(kHostCaps));
    gst_caps_set_simple(offered.get(), "width", G_TYPE_INT, info_.width, "height", G_TYPE_INT, info_.height,
                        "framerate", GST_TYPE_FRACTION, info_.fps_n, info_.fps_d, nullptr);
    const Caps out(gst_caps_fixate(gst_pad_peer_query_caps(source_, offered.get())));
    gst_video_info_from_caps(&info_, out.get());
    return gst_pad_push_event(source_, gst_event_new_caps(out.get()));
  }

  /// It attaches no GstVideoMeta, and lays rows out by a rule of its own: each of chroma is padded as if the
  /// width were a multiple of 8. That is GStreamer's rule for I420, but not for NV12.
  GstFlowReturn convert(GstBuffer* in) {
    if (passes_on_) return gst_pad_push(source_, in);
    Surface& surface = SurfacePool::surface_of(in);
    const bool nv12 = GST_VIDEO_INFO_FORMAT(&info_) == GST_VIDEO_FORMAT_NV12;
    const std::size_t width = surface.width, rows = surface.height;
    const std::size_t luma_pitch = GST_ROUND_UP_4(width),
                      chroma_pitch = GST_ROUND_UP_8(width) / (nv12 ? 1 : 2);
    std::vector<std::uint8_t> bytes(luma_pitch * rows + chroma_pitch * rows);
    for (std::size_t y = 0; y < rows; ++y) {
      const std::uint8_t *luma = surface.luma(static_cast<int>(y)),
                         *chroma = surface.chroma(static_cast<int>(y / 2));
      for (std::size_t x = 0; x < width; ++x) {
        const std::size_t pair = x / 2 * 2;
        const auto yuv = to_bt601(surface.colour, luma[x], chroma[pair], chroma[pair + 1]);
        const std::size_t u = luma_pitch * rows + y / 2 * chroma_pitch + x / 2 * (nv12 ? 2 : 1);
        bytes[y * luma_pitch + x] = yuv[0];
        bytes[u] = yuv[1];
        bytes[u + (nv12 ? 1 : chroma_pitch * rows / 2)] = yuv[2];
      }
    }
    GstBuffer* out = gst_buffer_new_allocate(nullptr, info_.size, nullptr);
    gst_buffer_fill(out, 0, bytes.data(), info_.size);
    GST_BUFFER_PTS(out) = GST_BUFFER_PTS(in);
    gst_buffer_unref(in);
    return gst_pad_push(source_, out);
  }

  GstPad* const source_;
  GstVideoInfo info_{};
  bool passes_on_ = false;
};

}  // namespace

GType converter_type() { return Converter::Type::define("StandInConverter", GST_TYPE_ELEMENT); }

}  // namespace stand_in
