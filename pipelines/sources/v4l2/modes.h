// Choosing among a camera's formats, sizes and rates.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "pipelines/sources/common/settings.h"
#include "pipelines/sources/v4l2/device.h"
#include "saccade/frame.h"

namespace saccade::v4l2 {

struct Format {
  const char* name;
  std::uint32_t fourcc;
  std::optional<PixelFormat> pixels;  ///< Empty when it is compressed.
  const char* caps;                   ///< For GStreamer, when it is.
};

/// Throws InputError for an unknown name.
const Format& format_named(const std::string& name);

struct Mode {
  const Format* format = nullptr;
  int width = 0;
  int height = 0;
  v4l2_fract interval{};  ///< Seconds a frame; zeros where the driver does not say.

  double fps() const { return interval.numerator == 0 ? 0 : 1.0 * interval.denominator / interval.numerator; }
};

/// Those in formats that can be read. Of a range of sizes it gives the one nearest to what `settings` want.
std::vector<Mode> list_modes(const Device& device, const sources::CameraSettings& settings, bool compressed);

/// The size asked for, or else the nearest to 1280x720; then a full rate; then raw before compressed. Throws
/// InputError, listing what there is, when the size or format asked for is not among them.
Mode choose_mode(const std::vector<Mode>& modes, const sources::CameraSettings& settings);

}  // namespace saccade::v4l2
