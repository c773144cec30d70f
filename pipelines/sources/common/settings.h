// What to open: a camera of the configuration, or an INPUT of the command line.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace saccade::sources {

enum class Priority { low, normal, high };
enum class Transport { tcp, udp };

struct CameraSettings {
  std::string name;
  /// An image, a video, a folder of those, or file://, rtsp(s)://, http(s)://, v4l2:///dev/video0,
  /// /dev/video0, csi://0, or any other URI that GStreamer reads.
  std::string uri;
  /// In place of `uri`: elements, as gst-launch takes them, that end in raw or encoded video.
  std::string gstreamer;
  /// In place of `uri`: local files and folders, played one after another.
  std::vector<std::string> files;
  std::string username;  ///< With `password`, these beat any in the URI.
  std::string password;
  std::string ca_file;  ///< Certificates to trust, as PEM, in place of the system's.
  std::string model;    ///< A name given to `Pipeline::set_model`.
  double fps = 0;       ///< At most; 0 keeps every frame.
  Priority priority = Priority::normal;
  Transport transport = Transport::tcp;
  int width = 0;  ///< What to ask of a V4L2 or CSI camera; 0 leaves it to the camera.
  int height = 0;
  std::string format;  ///< Of a V4L2 camera: mjpeg, h264, yuyv, uyvy, nv12, i420, rgb, bgr or grey.
  int rotate = 0;      ///< Clockwise: 0, 90, 180 or 270. It adds to a video's own rotation tag.
  /// Whether to pass encoded packets to `Pipeline::Callbacks::on_packet`.
  bool packets = false;
  /// With `packets`: take them from this stream, which is not decoded and has the same credentials.
  std::string record_uri;
  int repeat = 1;                ///< How many times to play each local video.
  std::int64_t frame_limit = 0;  ///< The most frames to take from each local file or folder; 0 is all.
  /// False where the caller gives up on a live source that fails before its first frame, and reports that.
  bool awaited = true;
};

bool operator==(const CameraSettings& a, const CameraSettings& b);

/// The frames a second to ask of a CSI sensor: 30, or `fps` where that is more. A lower rate would lengthen
/// the exposure, so fewer are had by leaving frames out.
int sensor_rate(const CameraSettings& settings);

/// Whether a running camera can make the change without being opened again.
bool changes_in_place(const CameraSettings& from, CameraSettings to);

enum class SourceKind { files, network, v4l2, csi, gstreamer };

SourceKind kind_of(const CameraSettings& settings);

/// Throws InputError for what no retry can mend: a missing file, an unknown scheme or format, a pipeline that
/// does not parse, a build without GStreamer, or a wrong SACCADE_DECODE. Opens no camera.
void check_source(const CameraSettings& settings);

/// `cause` after the camera's `name`, unless that is a path or a URI that `cause` already holds.
std::string with_name(const std::string& name, const std::string& cause);

/// `text` with the password of each URI in it, and the value of each `password=` or the like, as `***`.
std::string redact(const std::string& text);
/// Also hides the camera's own password, wherever it stands.
std::string redact(const std::string& text, const CameraSettings& settings);

}  // namespace saccade::sources
