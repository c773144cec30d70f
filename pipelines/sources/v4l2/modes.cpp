#include "pipelines/sources/v4l2/modes.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <tuple>

#include "base/join.h"
#include "saccade/error.h"

namespace saccade::v4l2 {
namespace {

/// The better come first.
constexpr Format kFormats[] = {
    {"nv12", V4L2_PIX_FMT_NV12, PixelFormat::nv12, nullptr},
    {"i420", V4L2_PIX_FMT_YUV420, PixelFormat::i420, nullptr},
    {"yuyv", V4L2_PIX_FMT_YUYV, PixelFormat::yuyv, nullptr},
    {"uyvy", V4L2_PIX_FMT_UYVY, PixelFormat::uyvy, nullptr},
    {"rgb", V4L2_PIX_FMT_RGB24, PixelFormat::rgb, nullptr},
    {"bgr", V4L2_PIX_FMT_BGR24, PixelFormat::bgr, nullptr},
    {"mjpeg", V4L2_PIX_FMT_MJPEG, std::nullopt, "image/jpeg"},
    {"mjpeg", V4L2_PIX_FMT_JPEG, std::nullopt, "image/jpeg"},
    {"h264", V4L2_PIX_FMT_H264, std::nullopt, "video/x-h264"},
    {"grey", V4L2_PIX_FMT_GREY, PixelFormat::grey, nullptr},
};

/// Networks see less than this, and nearly every camera has it.
constexpr int kUsualWidth = 1280;
constexpr int kUsualHeight = 720;
constexpr double kUsualFps = 30;

int nearest_step(int wanted, unsigned least, unsigned most, unsigned step) {
  const unsigned inside = std::min(std::max(static_cast<unsigned>(wanted), least), most);
  return static_cast<int>(inside - (inside - least) % std::max(step, 1U));
}

void add_rates(const Device& device, Mode mode, std::vector<Mode>& modes) {
  v4l2_frmivalenum rate{};
  rate.pixel_format = mode.format->fourcc;
  rate.width = mode.width;
  rate.height = mode.height;
  for (; device.attempt(VIDIOC_ENUM_FRAMEINTERVALS, &rate) && rate.type == V4L2_FRMIVAL_TYPE_DISCRETE;
       ++rate.index) {
    mode.interval = rate.discrete;
    modes.push_back(mode);
  }
  if (rate.index == 0) modes.push_back(mode);
}

void add_sizes(const Device& device, const Format& format, const sources::CameraSettings& settings,
               std::vector<Mode>& modes) {
  v4l2_frmsizeenum size{};
  size.pixel_format = format.fourcc;
  for (; device.attempt(VIDIOC_ENUM_FRAMESIZES, &size); ++size.index) {
    Mode mode{&format, static_cast<int>(size.discrete.width), static_cast<int>(size.discrete.height)};
    if (size.type != V4L2_FRMSIZE_TYPE_DISCRETE) {
      const v4l2_frmsize_stepwise& range = size.stepwise;
      mode.width = nearest_step(settings.width > 0 ? settings.width : kUsualWidth, range.min_width,
                                range.max_width, range.step_width);
      mode.height = nearest_step(settings.height > 0 ? settings.height : kUsualHeight, range.min_height,
                                 range.max_height, range.step_height);
    }
    add_rates(device, mode, modes);
  }
  // A capture card lists none, and gives the size of its signal.
  if (size.index == 0)
    modes.push_back({&format, settings.width > 0 ? settings.width : kUsualWidth,
                     settings.height > 0 ? settings.height : kUsualHeight});
}

/// The least is chosen. `fps` may rise while the camera runs, so it never asks for less than the usual rate.
auto cost(const Mode& mode, const sources::CameraSettings& settings) {
  const double wanted = std::max(settings.fps, kUsualFps);
  const double fps = mode.fps() > 0 ? mode.fps() : wanted;
  const double size = std::abs(std::log(1.0 * mode.width / kUsualWidth)) +
                      std::abs(std::log(1.0 * mode.height / kUsualHeight));
  const double shortfall = std::max(0.0, 0.8 * wanted - fps);  // 25 is as good as 30.
  return std::make_tuple(mode.format->pixels == PixelFormat::grey, size, shortfall, mode.format,
                         std::abs(fps - wanted));
}

}  // namespace

const Format& format_named(const std::string& name) {
  for (const Format& format : kFormats)
    if (name == format.name) return format;
  throw InputError("format " + name +
                   " is not one of mjpeg, h264, yuyv, uyvy, nv12, i420, rgb, bgr and grey");
}

std::vector<Mode> list_modes(const Device& device, const sources::CameraSettings& settings, bool compressed) {
  std::vector<Mode> modes;
  v4l2_fmtdesc offered{};
  offered.type = device.type();
  for (; device.attempt(VIDIOC_ENUM_FMT, &offered); ++offered.index)
    for (const Format& format : kFormats)
      if (format.fourcc == offered.pixelformat && (format.pixels || compressed))
        add_sizes(device, format, settings, modes);
  return modes;
}

Mode choose_mode(const std::vector<Mode>& modes, const sources::CameraSettings& settings) {
  if (modes.empty()) throw InputError("the camera has no format that can be read; a Bayer sensor is csi://N");
  const Mode* best = nullptr;
  std::set<std::string> formats;
  std::set<std::pair<int, int>> sizes;
  for (const Mode& mode : modes) {
    formats.insert(mode.format->name);
    if (!settings.format.empty() && settings.format != mode.format->name) continue;
    sizes.emplace(mode.width, mode.height);
    if (settings.width > 0 && (mode.width != settings.width || mode.height != settings.height)) continue;
    if (best == nullptr || cost(mode, settings) < cost(*best, settings)) best = &mode;
  }
  if (best != nullptr) return *best;
  if (sizes.empty())
    throw InputError(fmt::format("the camera has no {}, only {}", settings.format, fmt::join(formats, ", ")));
  std::vector<std::string> listed;
  for (const auto& size : sizes) listed.push_back(fmt::format("{}x{}", size.first, size.second));
  throw InputError(
      fmt::format("the camera has no {}x{}, only {}", settings.width, settings.height, join(listed)));
}

}  // namespace saccade::v4l2
