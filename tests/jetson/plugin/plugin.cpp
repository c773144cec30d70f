// A GStreamer plugin of stand-ins for JetPack's elements.
#include "tests/jetson/libraries/stand_ins.h"
#include "tests/jetson/plugin/element.h"

namespace stand_in {

void describe_element(gpointer type, const char* kind, const char* sink, const char* source) {
  auto* element = GST_ELEMENT_CLASS(type);
  gst_element_class_set_static_metadata(element, "Stand-in", kind, "A stand-in", "saccade");
  const auto add = [&](const char* name, GstPadDirection direction, const char* caps) {
    const Caps parsed(gst_caps_from_string(caps));
    gst_element_class_add_pad_template(element,
                                       gst_pad_template_new(name, direction, GST_PAD_ALWAYS, parsed.get()));
  };
  if (sink != nullptr) add("sink", GST_PAD_SINK, sink);
  add("src", GST_PAD_SRC, source);
}

GstPad* add_pad(GstElement* element, const char* name) {
  GstPad* pad = gst_pad_new_from_template(gst_element_get_pad_template(element, name), name);
  GST_PAD_SET_ACCEPT_TEMPLATE(pad);
  GST_PAD_SET_ACCEPT_INTERSECT(pad);
  gst_element_add_pad(element, pad);
  return pad;
}

void hang_if_told_to() {
  while (has_fault("stop hangs")) g_usleep(20000);
}

namespace {

gboolean register_elements(GstPlugin* plugin) {
  use_up_static_tls();
  return gst_element_register(plugin, "nvv4l2decoder", GST_RANK_PRIMARY + 11, decoder_type()) &&
         gst_element_register(plugin, "nvvidconv", GST_RANK_PRIMARY, converter_type()) &&
         gst_element_register(plugin, "nvarguscamerasrc", GST_RANK_PRIMARY, argus_type());
}

}  // namespace
}  // namespace stand_in

#define PACKAGE "saccade"
GST_PLUGIN_DEFINE(GST_VERSION_MAJOR, GST_VERSION_MINOR, jetpack, "Stand-ins for JetPack's elements",
                  stand_in::register_elements, "0", "unknown", "saccade", "saccade")
