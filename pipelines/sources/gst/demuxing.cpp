#include "pipelines/sources/gst/demuxing.h"

#include <cstring>

#include "pipelines/sources/gst/workarounds.h"

namespace saccade::gst {
namespace {

/// GstAutoplugSelectResult, which has no header.
enum Selection : int { kTry, kExpose };

Selection on_factory(GstElement*, GstPad*, GstCaps*, GstElementFactory* factory, gpointer) {
  const bool decoder = gst_element_factory_list_is_type(factory, GST_ELEMENT_FACTORY_TYPE_DECODER) != FALSE;
  const char* kind = gst_element_factory_get_metadata(factory, GST_ELEMENT_METADATA_KLASS);
  return decoder && std::strstr(kind, "Demux") == nullptr ? kExpose : kTry;
}

}  // namespace

Demuxing::Demuxing(GstElement* decodebin, Events events) : decodebin_(decodebin), events_(std::move(events)) {
  g_signal_connect(decodebin, "autoplug-continue", G_CALLBACK(on_caps), this);
  g_signal_connect(decodebin, "autoplug-select", G_CALLBACK(on_factory), nullptr);
  g_signal_connect(decodebin, "element-added", G_CALLBACK(on_element), this);
  g_signal_connect(decodebin, "pad-added", G_CALLBACK(on_pad), this);
  g_signal_connect(decodebin, "no-more-pads", G_CALLBACK(on_last_pad), this);
}

bool Demuxing::gave_up() const {
  bool found = false;
  const auto look = [](const GValue* item, gpointer result) {
    auto* element = GST_ELEMENT(g_value_get_object(item));
    const Ref<GstPad> sink(gst_element_get_static_pad(element, "sink"));
    if (sink && gst_pad_get_task_state(sink.get()) == GST_TASK_PAUSED && element->numsrcpads == 0)
      *static_cast<bool*>(result) = true;
  };
  GstIterator* elements = gst_bin_iterate_elements(GST_BIN(decodebin_));
  gst_iterator_foreach(elements, look, &found);
  gst_iterator_free(elements);
  return found;
}

void Demuxing::on_element(GstElement*, GstElement* element, gpointer self) {
  // Or else multipartdemux is waited on for more streams, until megabytes have queued.
  try_set(element, "single-stream", "true");
  correct_demuxer(element);
  if (std::strcmp(G_OBJECT_TYPE_NAME(element), "GstMpegPSDemux") == 0)
    gst_pad_add_probe(Ref<GstPad>(gst_element_get_static_pad(element, "sink")).get(),
                      GST_PAD_PROBE_TYPE_BUFFER, on_program_stream, self, nullptr);
}

GstPadProbeReturn Demuxing::on_program_stream(GstPad*, GstPadProbeInfo* info, gpointer self) {
  const char* codec = program_stream_codec(GST_PAD_PROBE_INFO_BUFFER(info));
  static_cast<Demuxing*>(self)->program_stream_codec_ = codec;
  return codec != nullptr ? GST_PAD_PROBE_REMOVE : GST_PAD_PROBE_OK;
}

Ref<GstCaps> Demuxing::true_caps(const GstCaps* caps) const {
  const char* codec = program_stream_codec_;
  if (codec == nullptr || type_of(caps) != "video/mpeg" || type_of(caps) == codec) return nullptr;
  return Ref<GstCaps>(gst_caps_new_simple(codec, "stream-format", G_TYPE_STRING, "byte-stream", nullptr));
}

gboolean Demuxing::on_caps(GstElement*, GstPad*, GstCaps* caps, gpointer self) {
  auto& demuxing = *static_cast<Demuxing*>(self);
  const std::string type = type_of(caps);
  if (type.rfind("multipart/", 0) == 0) demuxing.multipart_ = true;
  if (type == "video/quicktime" || type == "video/x-matroska") demuxing.indexed_ = true;
  // jpegparse refuses pictures that jpegdec takes. A file of audio may prove to hold video too.
  const bool sound = type.rfind("audio/", 0) == 0 && type != "audio/x-m4a" && type != "audio/ogg";
  return !sound && type != "image/jpeg" && type != "video/x-raw" && !demuxing.true_caps(caps);
}

void Demuxing::on_pad(GstElement*, GstPad* pad, gpointer self) {
  auto& demuxing = *static_cast<Demuxing*>(self);
  Ref<GstCaps> caps(gst_pad_get_current_caps(pad));
  if (!caps) caps.reset(gst_pad_query_caps(pad, nullptr));
  if (Ref<GstCaps> corrected = demuxing.true_caps(caps.get())) caps = std::move(corrected);
  const std::string type = type_of(caps.get());
  if (type.rfind("video/", 0) != 0 && type.rfind("image/", 0) != 0) return;
  demuxing.has_video_ = true;
  gst_pad_add_probe(pad, GST_PAD_PROBE_TYPE_DATA_DOWNSTREAM, on_data, self, nullptr);
  gst_pad_add_probe(pad, GST_PAD_PROBE_TYPE_QUERY_DOWNSTREAM, on_query, self, nullptr);
  demuxing.events_.on_video(pad, caps.get());
}

void Demuxing::on_last_pad(GstElement*, gpointer self) {
  auto& demuxing = *static_cast<Demuxing*>(self);
  if (!demuxing.has_video_) demuxing.events_.on_no_video();
}

GstPadProbeReturn Demuxing::on_data(GstPad*, GstPadProbeInfo* info, gpointer self) {
  auto& demuxing = *static_cast<Demuxing*>(self);
  if (GST_IS_EVENT(info->data)) demuxing.read_tags(GST_EVENT(info->data));
  if (GST_IS_EVENT(info->data) && GST_EVENT_TYPE(info->data) == GST_EVENT_CAPS) {
    GstCaps* caps = nullptr;
    gst_event_parse_caps(GST_EVENT(info->data), &caps);
    if (const Ref<GstCaps> corrected = demuxing.true_caps(caps)) replace_caps(info, corrected.get());
  }
  if (GST_IS_BUFFER(info->data) && demuxing.multipart_) {
    GstBuffer* buffer = gst_buffer_make_writable(GST_BUFFER(info->data));
    GST_BUFFER_PTS(buffer) = GST_BUFFER_DTS(buffer) =
        (g_get_monotonic_time() - demuxing.start_us_) * GST_USECOND;
    info->data = buffer;
  }
  return GST_PAD_PROBE_OK;
}

/// Caps that will be corrected on their way out must first be let in.
GstPadProbeReturn Demuxing::on_query(GstPad*, GstPadProbeInfo* info, gpointer self) {
  GstQuery* query = GST_PAD_PROBE_INFO_QUERY(info);
  if (GST_QUERY_TYPE(query) != GST_QUERY_ACCEPT_CAPS) return GST_PAD_PROBE_OK;
  GstCaps* caps = nullptr;
  gst_query_parse_accept_caps(query, &caps);
  if (!static_cast<Demuxing*>(self)->true_caps(caps)) return GST_PAD_PROBE_OK;
  gst_query_set_accept_caps_result(query, TRUE);
  return GST_PAD_PROBE_HANDLED;
}

void Demuxing::read_tags(GstEvent* event) {
  if (const std::optional<int> degrees = rotation_of(event)) rotation_ = *degrees;
}

}  // namespace saccade::gst
