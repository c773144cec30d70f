#include "hal/frames/layout.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "saccade/error.h"

namespace saccade::hal::frames {
namespace {

/// Where a format keeps its three components.
struct Layout {
  Source::Kind kind;
  int plane[3], offset[3];
  std::uint8_t step, chroma_step;
};

Layout layout_of(PixelFormat format) {
  switch (format) {
    case PixelFormat::rgb: return {Source::rgb, {0, 0, 0}, {0, 1, 2}, 3, 3};
    case PixelFormat::bgr: return {Source::rgb, {0, 0, 0}, {2, 1, 0}, 3, 3};
    case PixelFormat::rgba: return {Source::rgb, {0, 0, 0}, {0, 1, 2}, 4, 4};
    case PixelFormat::bgra: return {Source::rgb, {0, 0, 0}, {2, 1, 0}, 4, 4};
    case PixelFormat::grey: return {Source::grey, {0, 0, 0}, {0, 0, 0}, 1, 1};
    case PixelFormat::nv12: return {Source::yuv, {0, 1, 1}, {0, 0, 1}, 1, 2};
    case PixelFormat::i420: return {Source::yuv, {0, 1, 2}, {0, 0, 0}, 1, 1};
    case PixelFormat::yuyv: return {Source::yuv, {0, 0, 0}, {0, 1, 3}, 2, 4};
    case PixelFormat::uyvy: return {Source::yuv, {0, 0, 0}, {1, 0, 2}, 2, 4};
  }
  throw InputError("a frame has an unknown pixel format");
}

void set_colour(Source& source, const Frame& frame) {
  const double red = frame.matrix == ColourMatrix::bt709 ? 0.2126 : 0.299;
  const double blue = frame.matrix == ColourMatrix::bt709 ? 0.0722 : 0.114;
  const double chroma = frame.full_range ? 2 : 2 * 255.0 / 224;
  source.luma_gain = frame.full_range ? 1.F : 255.F / 219;
  source.luma_offset = frame.full_range ? 0.F : -16 * source.luma_gain;
  source.red_v = static_cast<float>(chroma * (1 - red));
  source.blue_u = static_cast<float>(chroma * (1 - blue));
  source.green_u = static_cast<float>(-chroma * blue * (1 - blue) / (1 - red - blue));
  source.green_v = static_cast<float>(-chroma * red * (1 - red) / (1 - red - blue));
}

/// The same pixels, in the coordinates of the frame as it is stored.
Region stored_region(const Slot& slot) {
  const Frame& frame = slot.frame;
  const Region& upright = slot.region;
  const int to_right = frame.upright_width() - upright.x - upright.width;
  const int to_bottom = frame.upright_height() - upright.y - upright.height;
  switch (frame.rotation) {
    case 90: return {upright.y, to_right, upright.height, upright.width};
    case 180: return {to_right, to_bottom, upright.width, upright.height};
    case 270: return {to_bottom, upright.x, upright.height, upright.width};
    default: return upright;
  }
}

int packed_pitch(const PlaneSize& size) { return (size.row_bytes + 3) / 4 * 4; }

}  // namespace

PlaneSizes plane_sizes(const Frame& frame) {
  const int half_width = (frame.width + 1) / 2, half_height = (frame.height + 1) / 2;
  const PlaneSize luma{frame.width, frame.height}, chroma{half_width, half_height};
  switch (frame.format) {
    case PixelFormat::nv12: return {{luma, {2 * half_width, half_height}}, 2};
    case PixelFormat::i420: return {{luma, chroma, chroma}, 3};
    case PixelFormat::yuyv:
    case PixelFormat::uyvy: return {{{4 * half_width, frame.height}}, 1};
    default: return {{{layout_of(frame.format).step * frame.width, frame.height}}, 1};
  }
}

void check_frame(const Frame& frame) {
  const auto fail = [&](const std::string& cause) {
    return InputError(fmt::format("a frame of {}x{} {}", frame.width, frame.height, cause));
  };
  if (std::min(frame.width, frame.height) < 1 || std::max(frame.width, frame.height) > kMaxFrameSide)
    throw fail(fmt::format("cannot be read: each side must be from 1 to {}", kMaxFrameSide));
  if (frame.rotation < 0 || frame.rotation > 270 || frame.rotation % 90 != 0)
    throw fail(fmt::format("has a rotation of {}, not 0, 90, 180 or 270", frame.rotation));
  const PlaneSizes sizes = plane_sizes(frame);
  const bool textures = frame.memory == Memory::texture;
  if (textures && sizes.size() == 1) throw fail("is in textures, so it must be NV12 or I420");
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    const Plane& plane = frame.planes[i];
    if (textures ? plane.texture == 0 : plane.data == nullptr) throw fail(fmt::format("lacks plane {}", i));
    if (textures) continue;
    if (plane.pitch < sizes.each[i].row_bytes)
      throw fail(fmt::format("has a pitch of {} in plane {}, whose rows have {} bytes", plane.pitch, i,
                             sizes.each[i].row_bytes));
    if (std::int64_t{plane.pitch} * sizes.each[i].rows > std::numeric_limits<int>::max())
      throw fail("has a plane of more than 2 GiB");
  }
}

void check_slot(const Slot& slot) {
  check_frame(slot.frame);
  const Region& region = slot.region;
  const Region picture = whole(slot.frame);
  if (std::min(region.width, region.height) < 1 || std::min(region.x, region.y) < 0 ||
      region.width > picture.width - region.x || region.height > picture.height - region.y)
    throw InputError(fmt::format("a region of {}x{} at {},{} is not a part of a picture of {}x{}",
                                 region.width, region.height, region.x, region.y, picture.width,
                                 picture.height));
}

Placement place(const Region& region, int width, int height, Preprocess::Fit fit) {
  if (fit == Preprocess::Fit::stretch) return {0, 0, width, height};
  const double source_width = std::max(1, region.width) * static_cast<double>(region.pixel_aspect);
  const double source_height = std::max(1, region.height);
  const double ratio = std::min(width / source_width, height / source_height);
  const bool centred = fit == Preprocess::Fit::letterbox;
  // Ultralytics rounds the size, and YOLOX truncates it.
  const auto scaled = [&](double side, int limit) {
    return std::clamp(static_cast<int>(centred ? std::nearbyint(side * ratio) : side * ratio + 1e-6), 1,
                      limit);
  };
  Placement placement{0, 0, scaled(source_width, width), scaled(source_height, height)};
  if (centred) {
    placement.x = (width - placement.width) / 2;
    placement.y = (height - placement.height) / 2;
  }
  return placement;
}

Source make_source(const Slot& slot, const Placement& placement) {
  check_slot(slot);
  const Frame& frame = slot.frame;
  const Layout layout = layout_of(frame.format);
  const Region stored = stored_region(slot);
  Source source{};
  source.width = stored.width;
  source.height = stored.height;
  source.left = static_cast<std::uint16_t>(stored.x);
  source.top = static_cast<std::uint16_t>(stored.y);
  source.kind = layout.kind;
  source.step = layout.step;
  source.chroma_step = layout.chroma_step;
  source.chroma_rows_halved = layout.plane[1] != 0 ? 1 : 0;
  source.quarter_turns = static_cast<std::uint8_t>(frame.rotation / 90);
  source.placement = placement;
  source.ratio_x = static_cast<float>(slot.region.width) / static_cast<float>(placement.width);
  source.ratio_y = static_cast<float>(slot.region.height) / static_cast<float>(placement.height);
  set_colour(source, frame);

  const bool textures = frame.memory == Memory::texture, nv12 = frame.format == PixelFormat::nv12;
  for (int c = 0; c < 3; ++c) {
    const Plane& plane = frame.planes[layout.plane[c]];
    const std::int64_t step = c == 0 ? layout.step : layout.chroma_step;
    const std::int64_t start =
        std::int64_t{plane.pitch} * first_row(source, c) + step * first_column(source, c) + layout.offset[c];
    source.component[c] = textures ? plane.texture : reinterpret_cast<std::uintptr_t>(plane.data) + start;
    source.pitch[c] = plane.pitch;
  }
  if (textures)
    source.access = nv12 ? Source::textures_paired : Source::textures;
  else if (nv12 && source.component[1] % 2 == 0 && source.pitch[1] % 2 == 0)
    source.access = Source::chroma_pairs;
  return source;
}

Normaliser make_normaliser(const Preprocess& preprocess) {
  const View& output = preprocess.output;
  Normaliser normaliser{static_cast<int>(output.dims[1]), preprocess.bgr, preprocess.fill, {}, {}, {}};
  for (std::size_t c = 0; c < 3; ++c) {
    normaliser.mean[c] = preprocess.mean[c];
    normaliser.scale[c] = preprocess.scale[c];
    if (output.type == Type::i8)
      normaliser.quantiser[c] = make_quantiser(output.scale[c % output.scale.size()],
                                               output.zero_point[c % output.zero_point.size()]);
  }
  return normaliser;
}

std::size_t packed_size(const Frame& frame) {
  check_frame(frame);
  std::size_t bytes = 0;
  for (const PlaneSize& size : plane_sizes(frame))
    bytes += static_cast<std::size_t>(packed_pitch(size)) * size.rows;
  return bytes;
}

Frame pack_frame(const Frame& frame, void* destination, const void* address) {
  Frame packed = frame;
  packed.owner = nullptr;
  std::size_t at = 0;
  Plane* plane = packed.planes;
  for (const PlaneSize& size : plane_sizes(frame)) {
    const Plane from = *plane;
    *plane++ = {static_cast<const char*>(address) + at, packed_pitch(size), 0};
    for (std::size_t row = 0; row < static_cast<std::size_t>(size.rows); ++row, at += packed_pitch(size))
      std::memcpy(static_cast<char*>(destination) + at,
                  static_cast<const char*>(from.data) + row * from.pitch, size.row_bytes);
  }
  return packed;
}

}  // namespace saccade::hal::frames
