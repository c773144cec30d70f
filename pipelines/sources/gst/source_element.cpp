#include "pipelines/sources/gst/source_element.h"

#include <fmt/core.h>
#include <gst/base/gstbasesrc.h>

#include <cstring>

#include "base/url.h"
#include "pipelines/sources/common/uri.h"
#include "pipelines/sources/gst/entry.h"
#include "pipelines/sources/gst/rtsp.h"
#include "pipelines/sources/gst/tls.h"
#include "saccade/error.h"

namespace saccade::gst {
namespace {

constexpr const char* kDemuxer = "saccade_demuxer";

/// Pipelines that were written for other programs end in an appsink.
std::string without_sink(const std::string& description) {
  const std::size_t link = description.rfind('!');
  if (link == std::string::npos) return description;
  const std::size_t name = description.find_first_not_of(" \t\n", link + 1);
  return name != std::string::npos && description.compare(name, 7, "appsink") == 0
             ? description.substr(0, link)
             : description;
}

/// The link is left to the parser, which can wait for pads that appear later.
Head parse_head(const std::string& description) {
  Head head;
  head.pipeline = parse(fmt::format("{} ! decodebin name={}", without_sink(description), kDemuxer));
  head.demuxer.reset(gst_bin_get_by_name(GST_BIN(head.pipeline.get()), kDemuxer));
  return head;
}

std::string csi_description(const sources::CameraSettings& settings, bool any_rate) {
  const std::string sensor = sources::path_of(settings.uri);
  if (sensor.empty() || sensor.size() > 3 || sensor.find_first_not_of("0123456789") != std::string::npos)
    throw InputError(
        fmt::format("{}: a CSI camera is csi://N, counting from 0", sources::redact(settings.uri)));
  const std::string size =
      settings.width > 0 ? fmt::format(",width={},height={}", settings.width, settings.height) : "";
  return fmt::format("nvarguscamerasrc sensor-id={} ! video/x-raw(memory:NVMM),format=NV12{},framerate={}/1",
                     sensor, size, any_rate ? 0 : sources::sensor_rate(settings));
}

void link_stream(GstElement*, GstPad* pad, gpointer demuxer) {
  const Ref<GstPad> sink(gst_element_get_static_pad(GST_ELEMENT(demuxer), "sink"));
  if (gst_pad_is_linked(sink.get()) == FALSE) gst_pad_link(pad, sink.get());
}

Ref<GstElement> make_network_source(const sources::CameraSettings& settings) {
  initialise();
  const std::string scheme = scheme_of(settings.uri);
  if (gst_uri_protocol_is_supported(GST_URI_SRC, scheme.c_str()) == FALSE)
    throw InputError(
        fmt::format("{}: no GStreamer plugin here reads {}://", sources::redact(settings.uri), scheme));
  const std::optional<Url> url = parse_url(settings.uri, Password::as_typed);
  Ref<GstElement> source =
      own(url ? gst_element_make_from_uri(GST_URI_SRC, url->location().c_str(), nullptr, nullptr) : nullptr);
  if (!url || !source)
    throw InputError(fmt::format("{}: the address is not valid", sources::redact(settings.uri)));
  // As properties, the credentials stay out of the element's messages.
  const std::string& username = settings.username.empty() ? url->username : settings.username;
  const std::string& password = settings.password.empty() ? url->password : settings.password;
  if (!username.empty()) {
    try_set(source.get(), "user-id", username);
    try_set(source.get(), "user-pw", password);
  }
  if (scheme.rfind("http", 0) == 0)
    try_set(source.get(), "retries", "0");  // Reconnecting is SourceThread's job.
  // souphttpsrc reads http_proxy, but not no_proxy.
  const char* no_proxy = g_getenv("no_proxy") != nullptr ? g_getenv("no_proxy") : g_getenv("NO_PROXY");
  if (no_proxy != nullptr && sources::is_listed_host(*url, no_proxy)) try_set(source.get(), "proxy", "");
  trust_certificates(source.get(), settings.ca_file);
  if (scheme.rfind("rtsp", 0) == 0) tune_rtsp(source.get(), settings);
  return source;
}

Ref<GstElement> make_file_source(const std::string& path) {
  Ref<GstElement> source = make_element("filesrc");
  try_set(source.get(), "location", path);
  return source;
}

bool is_live_source(GstElement* element) {
  if (GST_IS_BASE_SRC(element) && gst_base_src_is_live(GST_BASE_SRC(element)) != FALSE) return true;
  const char* kind =
      gst_element_class_get_metadata(GST_ELEMENT_GET_CLASS(element), GST_ELEMENT_METADATA_KLASS);
  if (kind != nullptr && std::strstr(kind, "Source") != nullptr && std::strstr(kind, "Network") != nullptr)
    return true;
  if (g_object_class_find_property(G_OBJECT_GET_CLASS(element), "uri") == nullptr) return false;
  gchar* raw = nullptr;
  g_object_get(element, "uri", &raw, nullptr);
  const Ref<gchar> uri(raw);
  return uri && scheme_of(uri.get()) != "file";
}

}  // namespace

Head make_head(const sources::CameraSettings& settings, bool any_rate) {
  const sources::SourceKind kind = sources::kind_of(settings);
  if (kind == sources::SourceKind::gstreamer) return parse_head(settings.gstreamer);
  if (kind == sources::SourceKind::csi) {
    if (!has_element("nvarguscamerasrc")) throw Error("a CSI camera needs JetPack's nvarguscamerasrc");
    return parse_head(csi_description(settings, any_rate));
  }
  const Ref<GstElement> source = kind == sources::SourceKind::files
                                     ? make_file_source(sources::path_of(settings.uri))
                                     : make_network_source(settings);
  Head head{make_element("pipeline"), make_element("decodebin"), source.get()};
  gst_bin_add_many(GST_BIN(head.pipeline.get()), source.get(), head.demuxer.get(), nullptr);
  if (const Ref<GstPad> pad{gst_element_get_static_pad(source.get(), "src")})
    link_stream(source.get(), pad.get(), head.demuxer.get());
  else
    g_signal_connect(source.get(), "pad-added", G_CALLBACK(link_stream), head.demuxer.get());
  return head;
}

void check_stream(const sources::CameraSettings& settings) {
  if (sources::kind_of(settings) == sources::SourceKind::csi)
    csi_description(settings, false);  // A configuration may be checked away from its board.
  else
    make_head(settings);
}

bool is_live(const std::string& description) {
  try {
    const Head head = parse_head(description);
    for (const GList* child = GST_BIN_CHILDREN(head.pipeline.get()); child != nullptr; child = child->next)
      if (is_live_source(GST_ELEMENT(child->data))) return true;
  } catch (const Error&) {  // Opening it will say what is wrong.
  }
  return false;
}

bool available() { return true; }

}  // namespace saccade::gst
