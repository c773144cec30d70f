// A pipeline with `saccadedetect` in it, and what comes out of that.
#pragma once

#include <gst/app/gstappsink.h>

#include <nlohmann/json.hpp>
#include <vector>

#include "bindings/gstreamer/element.h"
#include "pipelines/sources/gst/support.h"
#include "tests/support/support.h"

namespace saccade::test {

constexpr const char* kDetectShapes = "saccadedetect name=detect model=models/sample/sample.yaml threads=1 ";
constexpr GstClockTime kPatience = 60 * GST_SECOND;

class Launched {
 public:
  /// An appsink is put at its end.
  explicit Launched(const std::string& description) {
    gst::initialise();
    gst_element_register(nullptr, "saccadedetect", GST_RANK_NONE, element::detect_type());
    pipeline_ = gst::parse(description + " ! appsink name=sink sync=false max-buffers=1");
    sink_ = find("sink");
  }
  ~Launched() { gst_element_set_state(pipeline_.get(), GST_STATE_NULL); }

  GstElement* pipeline() const { return pipeline_.get(); }
  gst::Ref<GstElement> find(const char* name) const {
    return gst::Ref<GstElement>(gst_bin_get_by_name(GST_BIN(pipeline()), name));
  }

  bool play() const {
    return gst_element_set_state(pipeline(), GST_STATE_PLAYING) != GST_STATE_CHANGE_FAILURE;
  }

  /// Null at the end.
  gst::Ref<GstSample> pull() const {
    return gst::Ref<GstSample>(gst_app_sink_try_pull_sample(GST_APP_SINK(sink_.get()), kPatience));
  }

  int count_the_rest() const {
    int count = 0;
    while (pull()) ++count;
    return count;
  }

  /// The results that have been posted since the last call. An error's text goes to `error`.
  std::vector<nlohmann::json> results() {
    std::vector<nlohmann::json> lines;
    const gst::Ref<GstBus> bus(gst_element_get_bus(pipeline()));
    while (const gst::Ref<GstMessage> message{gst_bus_pop(bus.get())}) {
      if (GST_MESSAGE_TYPE(message.get()) == GST_MESSAGE_ERROR) error += gst::describe_error(message.get());
      if (gst_message_has_name(message.get(), "saccade") != FALSE)
        lines.push_back(nlohmann::json::parse(
            gst_structure_get_string(gst_message_get_structure(message.get()), "json")));
    }
    return lines;
  }

  std::string error;

 private:
  gst::Ref<GstElement> pipeline_, sink_;
};

}  // namespace saccade::test
