// gst-launch-1.0, with `saccadedetect` on the stand-in for the GPU. It prints each result's line.
#include <cstdio>

#include "bindings/gstreamer/element.h"
#include "pipelines/sources/common/jetson.h"
#include "pipelines/sources/gst/support.h"

int main(int, char** argv) {
  using namespace saccade;
  sources::prepare_for_jetson();
  gst::initialise();
  gst_element_register(nullptr, "saccadedetect", GST_RANK_NONE, element::detect_type());
  const gst::Ref<GstElement> pipeline = gst::parse(argv[1]);
  const gst::Ref<GstBus> bus(gst_element_get_bus(pipeline.get()));
  gst_element_set_state(pipeline.get(), GST_STATE_PLAYING);
  for (;;) {
    const gst::Ref<GstMessage> message(gst_bus_timed_pop(bus.get(), GST_CLOCK_TIME_NONE));
    const bool failed = GST_MESSAGE_TYPE(message.get()) == GST_MESSAGE_ERROR;
    if (failed) std::fprintf(stderr, "%s\n", gst::describe_error(message.get()).c_str());
    if (gst_message_has_name(message.get(), "saccade") != FALSE)
      std::puts(gst_structure_get_string(gst_message_get_structure(message.get()), "json"));
    if (!failed && GST_MESSAGE_TYPE(message.get()) != GST_MESSAGE_EOS) continue;
    gst_element_set_state(pipeline.get(), GST_STATE_NULL);
    return failed ? 1 : 0;
  }
}
