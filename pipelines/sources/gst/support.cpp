#include "pipelines/sources/gst/support.h"

#include <sys/resource.h>

#include <algorithm>
#include <mutex>

#include "pipelines/sources/common/settings.h"
#include "pipelines/sources/gst/rtsp_login.h"
#include "saccade/error.h"

namespace saccade::gst {
namespace {

/// An element can be made as soon as it is registered, while another thread is still loading the rest of its
/// plugin. NVDEC's would then find no allocator for CUDA memory.
std::mutex plugin_loading;

/// A camera takes up to a dozen, a shell allows 1,024, and GLib aborts when it cannot have one.
void raise_descriptor_limit() {
  constexpr rlim_t kEnough = 16384;
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= kEnough) return;
  limit.rlim_cur = std::min(limit.rlim_max, kEnough);
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

void initialise() {
  static std::once_flag once;
  static std::string failure;
  std::call_once(once, [] {
    raise_descriptor_limit();
    GError* raw = nullptr;
    const bool started = gst_init_check(nullptr, nullptr, &raw) != FALSE;
    const Ref<GError> error(raw);
    if (started)
      register_rtsp_login();
    else
      failure = error ? error->message : "unknown error";
  });
  if (!failure.empty()) throw Error("GStreamer did not start: " + failure);
}

bool has_element(const char* factory) {
  initialise();
  return Ref<GstElementFactory>(gst_element_factory_find(factory)) != nullptr;
}

Ref<GstElement> own(GstElement* element) {
  return Ref<GstElement>(element == nullptr ? nullptr : GST_ELEMENT(gst_object_ref_sink(element)));
}

Ref<GstElement> make_element(const std::string& factory) {
  initialise();
  const std::lock_guard<std::mutex> lock(plugin_loading);
  Ref<GstElement> element = own(gst_element_factory_make(factory.c_str(), nullptr));
  if (!element) throw Error("the GStreamer element " + factory + " is not installed");
  return element;
}

Ref<GstElement> parse(const std::string& description) {
  initialise();
  const std::lock_guard<std::mutex> lock(plugin_loading);
  GError* raw = nullptr;
  Ref<GstElement> pipeline =
      own(gst_parse_launch_full(description.c_str(), nullptr, GST_PARSE_FLAG_FATAL_ERRORS, &raw));
  const Ref<GError> error(raw);
  if (error || !pipeline)
    throw InputError("GStreamer pipeline: " + sources::redact(error ? error->message : "it is empty"));
  return pipeline;
}

void try_set(GstElement* element, const char* property, const std::string& value) {
  GParamSpec* specification = g_object_class_find_property(G_OBJECT_GET_CLASS(element), property);
  if (specification == nullptr) return;
  GValue parsed = G_VALUE_INIT;
  g_value_init(&parsed, specification->value_type);
  if (G_VALUE_HOLDS_STRING(&parsed)) g_value_set_string(&parsed, value.c_str());
  const bool understood =
      G_VALUE_HOLDS_STRING(&parsed) || gst_value_deserialize(&parsed, value.c_str()) != FALSE;
  if (understood && g_param_value_validate(specification, &parsed) == FALSE)
    g_object_set_property(G_OBJECT(element), property, &parsed);
  g_value_unset(&parsed);
}

std::string type_of(const GstCaps* caps) {
  if (caps == nullptr || gst_caps_get_size(caps) == 0) return "";
  return gst_structure_get_name(gst_caps_get_structure(caps, 0));
}

bool has_feature(const GstCaps* caps, const char* feature) {
  const GstCapsFeatures* features = gst_caps_get_features(caps, 0);
  return features != nullptr && gst_caps_features_contains(features, feature) != FALSE;
}

float pixel_aspect_of(const GstCaps* caps) {
  constexpr float kMostUnequal = 4;
  int across = 1, down = 1;
  gst_structure_get_fraction(gst_caps_get_structure(caps, 0), "pixel-aspect-ratio", &across, &down);
  const float aspect = static_cast<float>(across) / static_cast<float>(down);
  return aspect >= 1 / kMostUnequal && aspect <= kMostUnequal ? aspect : 1;
}

std::optional<int> rotation_of(GstEvent* event) {
  if (GST_EVENT_TYPE(event) != GST_EVENT_TAG) return std::nullopt;
  GstTagList* tags = nullptr;
  gst_event_parse_tag(event, &tags);
  const gchar* orientation = nullptr;
  if (gst_tag_list_peek_string_index(tags, GST_TAG_IMAGE_ORIENTATION, 0, &orientation) == FALSE)
    return std::nullopt;
  for (const int degrees : {0, 90, 180, 270})
    if (g_str_has_suffix(orientation, ("rotate-" + std::to_string(degrees)).c_str())) return degrees;
  return std::nullopt;
}

std::string describe_error(GstMessage* message) {
  GError* raw_error = nullptr;
  gchar* raw_debug = nullptr;
  gst_message_parse_error(message, &raw_error, &raw_debug);
  const Ref<GError> error(raw_error);
  const Ref<gchar> debug(raw_debug);
  std::string text = error->message;
  if (!text.empty() && text.back() == '.') text.pop_back();
  // Its first line is a place in GStreamer's source.
  const std::string detail = debug ? debug.get() : "";
  const std::size_t start = detail.find('\n');
  if (start != std::string::npos) text += " (" + detail.substr(start + 1, 300) + ")";
  std::replace_if(
      text.begin(), text.end(), [](char c) { return c == '\n' || c == '\r'; }, ' ');
  return text;
}

}  // namespace saccade::gst
