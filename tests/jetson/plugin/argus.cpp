// nvarguscamerasrc, as gstnvarguscamerasrc.cpp of JetPack 4 and 5 has it, with one IMX219 that looks at four
// bars.
#include <gst/base/gstpushsrc.h>
#include <gst/video/video.h>

#include <algorithm>
#include <cstdio>
#include <optional>

#include "tests/jetson/plugin/element.h"
#include "tests/jetson/plugin/surface_pool.h"

namespace stand_in {
namespace {

struct SensorMode {
  int width, height, fps;
};

constexpr SensorMode kSensorModes[] = {
    {3264, 2464, 21}, {3264, 1848, 28}, {1920, 1080, 30}, {1640, 1232, 30}, {1280, 720, 60}};

/// The narrowest that is large and fast enough, or else the first.
SensorMode choose_mode(int width, int height, int fps) {
  SensorMode chosen = kSensorModes[0];
  for (const SensorMode& mode : kSensorModes)
    if (mode.width >= width && mode.height >= height && mode.fps >= fps) chosen = mode;
  return chosen;
}

/// Red, green, blue and grey at 75%, in BT.601.
void paint_bars(Surface& surface) {
  constexpr std::uint8_t kBars[4][3] = {{65, 100, 212}, {112, 72, 58}, {35, 212, 114}, {180, 128, 128}};
  for (int x = 0; x < surface.width; ++x) {
    surface.luma()[x] = kBars[4 * x / surface.width][0];
    surface.chroma()[x] = kBars[4 * (x / 2 * 2) / surface.width][1 + x % 2];
  }
  for (int y = 1; y < surface.height; ++y) std::memcpy(surface.luma(y), surface.luma(), surface.width);
  for (int y = 1; y < surface.height / 2; ++y)
    std::memcpy(surface.chroma(y), surface.chroma(), surface.width);
}

std::atomic<bool> sensor_in_use{false};

class Argus {
 public:
  using Type = Subtype<Argus, GstPushSrc>;

  explicit Argus(GstPushSrc* element) {
    gst_base_src_set_live(GST_BASE_SRC(element), TRUE);
    gst_base_src_set_format(GST_BASE_SRC(element), GST_FORMAT_TIME);
    gst_base_src_set_do_timestamp(GST_BASE_SRC(element), TRUE);
  }

  static void init_class(gpointer type) {
    const std::string ranges = ",width=[1,32768],height=[1,32768],framerate=[0/1,1000/1]";
    describe_element(type, "Video/Capture", nullptr, (kNvmmCaps + ranges).c_str());
    G_OBJECT_CLASS(type)->set_property = [](GObject* self, guint, const GValue* value, GParamSpec*) {
      Type::of(self).sensor_ = g_value_get_int(value);
    };
    g_object_class_install_property(G_OBJECT_CLASS(type), 1,
                                    g_param_spec_int("sensor-id", "", "", 0, 255, 0, G_PARAM_WRITABLE));
    auto* source = GST_BASE_SRC_CLASS(type);
    source->fixate = [](GstBaseSrc*, GstCaps* caps) {
      caps = gst_caps_make_writable(caps);
      GstStructure* fields = gst_caps_get_structure(caps, 0);
      gst_structure_fixate_field_nearest_int(fields, "width", 1920);
      gst_structure_fixate_field_nearest_int(fields, "height", 1080);
      gst_structure_fixate_field_nearest_fraction(fields, "framerate", 30, 1);
      return gst_caps_fixate(caps);
    };
    source->set_caps = [](GstBaseSrc* self, GstCaps* caps) { return Type::of(self).start(caps); };
    source->stop = [](GstBaseSrc* self) { return Type::of(self).stop(); };
    GST_PUSH_SRC_CLASS(type)->create = [](GstPushSrc* self, GstBuffer** buffer) {
      return Type::of(self).create(buffer);
    };
  }

 private:
  static constexpr int kBuffers = 8;

  /// Whatever is wrong, the caps are taken, and the stream then ends. A rate of 0 suits any mode, and
  /// means 30.
  gboolean start(GstCaps* caps) {
    if (pool_) return TRUE;
    GstVideoInfo info;
    gst_video_info_from_caps(&info, caps);
    const int fps = info.fps_n / info.fps_d;
    const SensorMode mode = choose_mode(info.width, info.height, fps);
    std::printf("GST_ARGUS: Running with following settings:\n   Output Stream W = %d H = %d \n", mode.width,
                mode.height);
    if (fps > mode.fps || sensor_ != 0 || has_fault("sensor unplugged") || sensor_in_use.exchange(true))
      return TRUE;
    fps_ = std::min(fps == 0 ? 30 : fps, mode.fps);
    note("sensor " + std::to_string(fps_));
    pool_.emplace(
        SurfacePool::Format{info.width, info.height, {}, board().jetpack == 4 ? "nvarguscam" : "nvdsmemory"},
        kBuffers);
    return TRUE;
  }

  gboolean stop() {
    hang_if_told_to();
    std::puts("GST_ARGUS: Cleaning up");
    if (pool_) sensor_in_use = false;
    pool_.reset();
    return TRUE;
  }

  /// Nothing interrupts its wait for a buffer.
  GstFlowReturn create(GstBuffer** buffer) {
    if (!pool_ || has_fault("sensor unplugged")) return GST_FLOW_EOS;
    g_usleep(G_USEC_PER_SEC / fps_);
    *buffer = pool_->try_acquire();
    if (*buffer == nullptr) note("Argus has no buffer");
    for (; *buffer == nullptr; *buffer = pool_->try_acquire()) g_usleep(1000);
    Surface& surface = SurfacePool::surface_of(*buffer);
    if (surface.writes == 1) paint_bars(surface);
    return GST_FLOW_OK;
  }

  int sensor_ = 0, fps_ = 0;
  std::optional<SurfacePool> pool_;
};

}  // namespace

GType argus_type() { return Argus::Type::define("StandInArgus", GST_TYPE_PUSH_SRC); }

}  // namespace stand_in
