#include "pipelines/sources/v4l2/camera.h"

#include <fmt/core.h>

#include <algorithm>

#include "hal/frames/layout.h"
#include "pipelines/sources/common/uri.h"
#include "pipelines/sources/gst/entry.h"
#include "pipelines/sources/v4l2/buffers.h"
#include "pipelines/sources/v4l2/modes.h"
#include "saccade/error.h"

namespace saccade::v4l2 {
namespace {

/// What the driver agreed to, in the single-planar form whichever interface it has.
v4l2_pix_format set_format(const Device& device, const Mode& mode) {
  v4l2_format format{};
  format.type = device.type();
  // The two forms begin with the same four fields.
  v4l2_pix_format& single = format.fmt.pix;
  single.width = mode.width;
  single.height = mode.height;
  single.pixelformat = mode.format->fourcc;
  single.field = V4L2_FIELD_NONE;
  if (!device.planar()) single.priv = V4L2_PIX_FMT_PRIV_MAGIC;
  device.demand(VIDIOC_S_FMT, &format, "set the format of");
  if (single.pixelformat != mode.format->fourcc)
    throw Error(fmt::format("{} lists {}, but does not give it", device.path(), mode.format->name));
  if (!device.planar()) return single;
  const v4l2_pix_format_mplane& planar = format.fmt.pix_mp;
  v4l2_pix_format agreed = single;
  agreed.bytesperline = planar.plane_fmt[0].bytesperline;
  agreed.sizeimage = planar.plane_fmt[0].sizeimage;
  agreed.colorspace = planar.colorspace;
  agreed.ycbcr_enc = planar.ycbcr_enc;
  agreed.quantization = planar.quantization;
  return agreed;
}

void set_rate(const Device& device, const Mode& mode) {
  v4l2_streamparm parameters{};
  parameters.type = device.type();
  parameters.parm.capture.timeperframe = mode.interval;
  if (mode.fps() > 0) device.attempt(VIDIOC_S_PARM, &parameters);
}

void take_colour(const v4l2_pix_format& format, Frame& frame) {
  const unsigned encoding = format.ycbcr_enc != V4L2_YCBCR_ENC_DEFAULT
                                ? format.ycbcr_enc
                                : static_cast<unsigned>(V4L2_MAP_YCBCR_ENC_DEFAULT(format.colorspace));
  const bool old = encoding == V4L2_YCBCR_ENC_601 || encoding == V4L2_YCBCR_ENC_XV601;
  frame.matrix = old ? ColourMatrix::bt601 : ColourMatrix::bt709;
  frame.full_range =
      format.quantization == V4L2_QUANTIZATION_FULL_RANGE ||
      (format.quantization == V4L2_QUANTIZATION_DEFAULT && format.colorspace == V4L2_COLORSPACE_JPEG);
}

class RawCamera : public sources::Source {
 public:
  RawCamera(std::unique_ptr<Device> device, const Mode& mode, const sources::SourceOptions& options)
      : timeline_(options.timeline ? options.timeline : std::make_shared<sources::Timeline>()) {
    const v4l2_pix_format format = set_format(*device, mode);
    set_rate(*device, mode);
    lay_out(format, *mode.format->pixels);
    const sources::Route route =
        options.only_route ? *options.only_route
                           : sources::usable_route(sources::Origin::v4l2, sources::first_route(options.gpu));
    buffers_ = Buffers::start(std::move(device), std::max<std::size_t>(format.sizeimage, bytes_),
                              route == sources::Route::in_place ? options.gpu : -1);
    const bool shared = !buffers_->sharing().empty();
    layout_.memory = shared ? Memory::device : Memory::host;
    copied_ = !shared && options.gpu >= 0;
    info_ = {true, "none", shared ? buffers_->sharing() : sources::host_route(options.gpu), mode.fps()};
    info_.route_taken = shared ? sources::Route::in_place : sources::Route::copy;
  }
  RawCamera(const RawCamera&) = delete;
  RawCamera& operator=(const RawCamera&) = delete;
  ~RawCamera() override { buffers_->stop(); }

  std::optional<sources::Capture> read() override {
    const std::optional<Filled> filled = buffers_->next(sources::kReadTimeout);
    if (!filled || filled->damaged || filled->bytes < bytes_)
      return std::nullopt;  // As when USB loses packets.
    sources::Capture capture;
    capture.frame = layout_;
    capture.frame.owner = filled->owner;
    for (std::size_t i = 0; i < offsets_.size(); ++i)
      capture.frame.planes[i].data = static_cast<const std::uint8_t*>(filled->data) + offsets_[i];
    capture.captured = filled->captured;
    capture.pts_ms = timeline_->at(filled->captured);
    capture.copied = copied_;
    capture.pool_size = buffers_->count();
    return capture;
  }

  bool ended() const override { return false; }
  const sources::SourceInfo& info() const override { return info_; }

 private:
  void lay_out(const v4l2_pix_format& format, PixelFormat pixels) {
    layout_.width = static_cast<int>(format.width);
    layout_.height = static_cast<int>(format.height);
    layout_.format = pixels;
    take_colour(format, layout_);
    for (const hal::frames::PlaneSize& plane : hal::frames::plane_sizes(layout_)) {
      const bool halved = pixels == PixelFormat::i420 && !offsets_.empty();
      const int pitch = std::max(plane.row_bytes, static_cast<int>(format.bytesperline) / (halved ? 2 : 1));
      layout_.planes[offsets_.size()].pitch = pitch;
      offsets_.push_back(bytes_);
      bytes_ += static_cast<std::size_t>(pitch) * plane.rows;
    }
  }

  const std::shared_ptr<sources::Timeline> timeline_;
  Frame layout_;
  std::vector<std::size_t> offsets_;
  std::size_t bytes_ = 0;
  bool copied_ = false;
  std::shared_ptr<Buffers> buffers_;
  sources::SourceInfo info_;
};

std::string pipeline_for(const std::string& path, const Mode& mode) {
  std::string quoted;
  for (const char c : path) quoted += c == '"' || c == '\\' ? std::string{'\\', c} : std::string{c};
  const std::string rate =
      mode.fps() > 0 ? fmt::format(",framerate={}/{}", mode.interval.denominator, mode.interval.numerator)
                     : "";
  return fmt::format("v4l2src device=\"{}\" ! {},width={},height={}{}", quoted, mode.format->caps, mode.width,
                     mode.height, rate);
}

}  // namespace

void check_format(const std::string& format) {
  if (!format.empty()) format_named(format);
}

std::unique_ptr<sources::Source> open_camera(const sources::CameraSettings& settings,
                                             const sources::SourceOptions& options) {
  const std::string path = sources::path_of(settings.uri);
  auto device = std::make_unique<Device>(path);
  const Mode mode = choose_mode(list_modes(*device, settings, gst::available()), settings);
  if (mode.format->pixels) return std::make_unique<RawCamera>(std::move(device), mode, options);
  device.reset();
  sources::CameraSettings compressed = settings;
  compressed.gstreamer = pipeline_for(path, mode);
  return gst::open_stream(compressed, options);
}

}  // namespace saccade::v4l2
