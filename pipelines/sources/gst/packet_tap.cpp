#include "pipelines/sources/gst/packet_tap.h"

#include <algorithm>
#include <vector>

namespace saccade::gst {

void PacketTap::attach(GstElement* element) {
  const Ref<GstPad> sink(gst_element_get_static_pad(element, "sink"));
  const auto probe = [](GstPad* pad, GstPadProbeInfo* info, gpointer self) {
    static_cast<PacketTap*>(self)->see(pad, GST_PAD_PROBE_INFO_BUFFER(info));
    return GST_PAD_PROBE_OK;
  };
  gst_pad_add_probe(sink.get(), GST_PAD_PROBE_TYPE_BUFFER, probe, this, nullptr);
}

void PacketTap::mute() {
  const std::lock_guard<std::mutex> lock(mutex_);
  on_packet_ = nullptr;
}

void PacketTap::see(GstPad* pad, GstBuffer* buffer) {
  Packet packet;
  packet.keyframe = !GST_BUFFER_FLAG_IS_SET(buffer, GST_BUFFER_FLAG_DELTA_UNIT);
  ++packets_;
  if (packet.keyframe) ++keyframes_;
  const std::lock_guard<std::mutex> lock(mutex_);
  if (!on_packet_) return;

  Ref<GstCaps> caps(gst_pad_get_current_caps(pad));
  if (!caps) return;
  if (!caps_ || gst_caps_is_equal(caps.get(), caps_.get()) == FALSE)
    caps_text_ = std::make_shared<const std::string>(Ref<gchar>(gst_caps_to_string(caps.get())).get());
  caps_ = std::move(caps);
  packet.caps = caps_text_;
  // A copy, since the buffer may be one of a camera's few.
  const auto bytes = std::make_shared<std::vector<std::uint8_t>>(gst_buffer_get_size(buffer));
  packet.size = gst_buffer_extract(buffer, 0, bytes->data(), bytes->size());
  packet.data = bytes->data();
  packet.owner = bytes;
  stamp(pad, buffer, packet);
  on_packet_(packet);
}

void PacketTap::stamp(GstPad* pad, GstBuffer* buffer, Packet& packet) {
  const Ref<GstEvent> event(gst_pad_get_sticky_event(pad, GST_EVENT_SEGMENT, 0));
  const GstSegment* segment = nullptr;
  if (event) gst_event_parse_segment(event.get(), &segment);
  const std::optional<sources::Milliseconds> shown = running_time(segment, GST_BUFFER_PTS(buffer));
  const std::optional<sources::Milliseconds> decoded = running_time(segment, GST_BUFFER_DTS(buffer));
  packet.pts_ms = shown ? clock_.pts_ms(*shown) : decoded ? clock_.pts_ms(*decoded) : clock_.pts_ms_now();
  // Over RTP the decoding time is that of arrival, which may be later.
  packet.dts_ms = decoded ? std::min(packet.pts_ms, clock_.pts_ms(*decoded)) : packet.pts_ms;
}

}  // namespace saccade::gst
