// An RTSP camera's challenges. The hooks of an rtspsrc are called as it would call them, and it never
// connects.
#ifdef SACCADE_WITH_GSTREAMER
#include <gst/rtsp/gstrtspextension.h>

#include <algorithm>

#include "pipelines/sources/gst/rtsp_login.h"
#include "tests/fuzz/requests.h"
#include "tests/fuzz/service.h"

namespace saccade::fuzz {
namespace {

constexpr const char* kCameraPassword = "hunter2";

struct RtspMessage : GstRTSPMessage {
  RtspMessage() : GstRTSPMessage{} {}
  RtspMessage(const RtspMessage&) = delete;
  RtspMessage& operator=(const RtspMessage&) = delete;
  ~RtspMessage() { gst_rtsp_message_unset(this); }
};

}  // namespace

void digest(std::string_view bytes) {
  gst::initialise();
  const gst::Ref<GstElement> source = gst::make_element("rtspsrc"),
                             login = gst::make_element("saccadertsplogin");
  g_object_set(source.get(), "user-id", "m\"e", "user-pw", kCameraPassword, nullptr);
  gst::manage_login(source.get());

  std::vector<std::string> responses = parts_of(bytes);
  responses.emplace_back();  // so that the last is answered
  for (std::string& headers : responses) {
    RtspMessage request, response;
    gst_rtsp_message_init_request(&request, GST_RTSP_DESCRIBE, "rtsp://camera.example/a");
    gboolean sent = FALSE;
    g_signal_emit_by_name(source.get(), "before-send", static_cast<GstRTSPMessage*>(&request), &sent);
    if (sent == FALSE) return;
    if (gchar* text = nullptr;
        gst_rtsp_message_get_header(&request, GST_RTSP_HDR_AUTHORIZATION, &text, 0) == GST_RTSP_OK) {
      const std::string_view header = text;
      expect(header.rfind("Digest ", 0) == 0 && header.find_first_of("\r\n") == std::string_view::npos,
             "an answer is one line");
      expect(header.find(kCameraPassword) == std::string_view::npos ||
                 bytes.find(kCameraPassword) != std::string_view::npos,
             "the password is not sent");
    }

    gst_rtsp_message_init_response(&response, GST_RTSP_STS_UNAUTHORIZED, nullptr, &request);
    std::replace(headers.begin(), headers.end(), '\r', '\n');
    std::istringstream lines(headers);
    for (std::string line; std::getline(lines, line);)
      gst_rtsp_message_add_header(&response, GST_RTSP_HDR_WWW_AUTHENTICATE, line.c_str());
    gst_rtsp_extension_after_send(GST_RTSP_EXTENSION(login.get()), &request, &response);
  }
}

}  // namespace saccade::fuzz
#endif
