// What makes libgstsaccade.so a plug-in.
#include "bindings/gstreamer/element.h"

#define PACKAGE "saccade"

namespace {

gboolean register_elements(GstPlugin* plugin) {
  return gst_element_register(plugin, "saccadedetect", GST_RANK_NONE, saccade::element::detect_type());
}

}  // namespace

GST_PLUGIN_DEFINE(GST_VERSION_MAJOR, GST_VERSION_MINOR, saccade, "Object detection", register_elements,
                  SACCADE_VERSION, GST_LICENSE_UNKNOWN, PACKAGE, PACKAGE)
