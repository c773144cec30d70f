// How rtspsrc is set up for a camera.
#pragma once

#include <chrono>

#include "pipelines/sources/common/settings.h"
#include "pipelines/sources/gst/support.h"

namespace saccade::gst {

void tune_rtsp(GstElement* source, const sources::CameraSettings& settings);

/// Over TCP, or after a login that it could not make itself, rtspsrc keeps its session alive only by RTCP,
/// which some cameras ignore. From GStreamer 1.16 it can be made to send GET_PARAMETER, if the camera offers
/// that.
class KeepAlive {
 public:
  /// It does nothing unless `source` is such an rtspsrc, which must outlive it.
  KeepAlive(GstElement* source, const sources::CameraSettings& settings);

  /// Call it while frames come, on the thread that reads them.
  void poll();

 private:
  const bool over_tcp_;
  GstElement* source_ = nullptr;
  std::chrono::steady_clock::time_point last_ = std::chrono::steady_clock::now();
};

}  // namespace saccade::gst
