// saccadedetect inside an application. tests/e2e/test_element.py runs the plug-in from gst-launch-1.0.
#include <gst/app/gstappsrc.h>
#include <gst/video/video.h>

#include <map>

#include "hal/device/backend.h"
#include "saccade/image.h"
#include "tests/bindings/launch.h"

namespace saccade::test {
namespace {

const std::string kOnCpu = std::string(kDetectShapes) + "backend=cpu size=128 ";
const std::string kClipSource =
    "filesrc location=models/sample/clip.mp4 ! qtdemux ! h264parse ! avdec_h264 ! ";

struct Marked {
  int x = 0, y = 0, width = 0, height = 0;
  double confidence = 0;
};

std::map<std::string, Marked> regions_of(GstSample* sample) {
  REQUIRE(sample != nullptr);
  std::map<std::string, Marked> regions;
  gpointer state = nullptr;
  while (GstMeta* meta = gst_buffer_iterate_meta_filtered(gst_sample_get_buffer(sample), &state,
                                                          GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE)) {
    auto* region = reinterpret_cast<GstVideoRegionOfInterestMeta*>(meta);
    Marked& marked = regions[g_quark_to_string(region->roi_type)];
    marked = {int(region->x), int(region->y), int(region->w), int(region->h)};
    gst_structure_get_double(gst_video_region_of_interest_meta_get_param(region, "detection"), "confidence",
                             &marked.confidence);
  }
  return regions;
}

/// Pushes the sample's picture, turned and scaled, and keeps a reference, as a tee's other branch would.
gst::Ref<GstBuffer> push_picture(const Launched& launched, int width, int height, int turn = 0) {
  Frame picture = read_image("models/sample/picture.jpg");
  picture.rotation = turn;
  const Frame rgb = hal::snapshot(picture, width, height);
  const gsize size = gsize{3} * width * height;
  gst::Ref<GstBuffer> buffer(gst_buffer_new_allocate(nullptr, size, nullptr));
  gst_buffer_fill(buffer.get(), 0, rgb.planes[0].data, size);
  const gst::Ref<GstCaps> caps(gst_caps_new_simple("video/x-raw", "format", G_TYPE_STRING, "RGB", "width",
                                                   G_TYPE_INT, width, "height", G_TYPE_INT, height, nullptr));
  const gst::Ref<GstElement> source = launched.find("source");
  gst_app_src_set_caps(GST_APP_SRC(source.get()), caps.get());
  gst_app_src_push_buffer(GST_APP_SRC(source.get()), gst_buffer_ref(buffer.get()));
  return buffer;
}

/// The square's middle is at 554, 90 of the picture's 640x360.
void check_square(const Marked& square, int x, int y) {
  CHECK(std::abs(square.x + square.width / 2 - x) < 12);
  CHECK(std::abs(square.y + square.height / 2 - y) < 12);
  CHECK(square.confidence > 0.5);
}

TEST_CASE("regions follow a change of caps, on the same memory, and a shared buffer is left alone") {
  Launched launched("appsrc name=source ! " + kOnCpu);
  REQUIRE(launched.play());
  for (const int scale : {2, 1, 2}) {
    const gst::Ref<GstBuffer> pushed = push_picture(launched, 320 * scale, 180 * scale);
    const gst::Ref<GstSample> sample = launched.pull();
    std::map<std::string, Marked> regions = regions_of(sample.get());
    CHECK(regions.size() == 3);
    check_square(regions["square"], 277 * scale, 45 * scale);
    CHECK(gst_buffer_peek_memory(gst_sample_get_buffer(sample.get()), 0) ==
          gst_buffer_peek_memory(pushed.get(), 0));
    CHECK(gst_buffer_get_meta(pushed.get(), GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE) == nullptr);
    CHECK(launched.results().at(0)["width"] == 320 * scale);
  }
}

TEST_CASE("a tagged rotation is detected upright, and its regions are in the buffer's pixels") {
  Launched launched("appsrc name=source ! taginject tags=image-orientation=rotate-90 ! " + kOnCpu);
  REQUIRE(launched.play());
  push_picture(launched, 360, 640, 270);
  check_square(regions_of(launched.pull().get())["square"], 90, 640 - 554);
  CHECK(launched.results().at(0)["width"] == 640);
}

TEST_CASE("a flushing seek gives the same results again") {
  Launched launched(kClipSource + kOnCpu);
  REQUIRE(launched.play());
  for (int i = 0; i < 5; ++i) REQUIRE(launched.pull());
  std::vector<nlohmann::json> before = launched.results();

  REQUIRE(gst_element_seek_simple(launched.pipeline(), GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH, 0));
  CHECK(launched.count_the_rest() == 50);
  const std::vector<nlohmann::json> after = launched.results();
  REQUIRE(after.size() >= 50);
  for (std::size_t i = 0; i < 5; ++i) {
    CHECK(before[i]["detections"].size() == 3);
    CHECK(after[after.size() - 50 + i]["detections"] == before[i]["detections"]);
    CHECK(after[after.size() - 50 + i]["pts_ms"] == before[i]["pts_ms"]);
  }
  CHECK(launched.error.empty());
}

TEST_CASE("options that are changed take effect at the next start") {
  Launched launched("filesrc location=models/sample/picture.jpg ! jpegdec ! " + kOnCpu);
  REQUIRE(launched.play());
  CHECK(regions_of(launched.pull().get()).size() == 3);
  gst_element_set_state(launched.pipeline(), GST_STATE_READY);
  g_object_set(launched.find("detect").get(), "classes", "circle", "post-messages", FALSE, nullptr);
  launched.results();
  REQUIRE(launched.play());
  // Until it has rendered a buffer, appsink still reports the first run's end.
  gst::Ref<GstSample> second = launched.pull();
  for (GstClockTime waited = 0; !second && waited < kPatience; waited += GST_MSECOND) {
    g_usleep(1000);
    second = launched.pull();
  }
  CHECK(regions_of(second.get()).size() == 1);
  CHECK(launched.results().empty());
  CHECK(launched.error.empty());
}

TEST_CASE("a bad option and a buffer that is too short are errors on the bus") {
  for (const auto& [description, words] :
       {std::pair<std::string, std::string>("saccadedetect", "needs a model"),
        {"saccadedetect model=absent.onnx", "absent.onnx"},
        {kOnCpu + "precision=int7", "not 'int7'"}}) {
    Launched launched("videotestsrc ! " + description);
    CHECK_FALSE(launched.play());
    launched.results();
    CHECK_MESSAGE(contains(launched.error, words), launched.error);
  }
  Launched launched(
      "fakesrc num-buffers=1 sizetype=fixed sizemax=100 ! video/x-raw,format=RGB,width=64,height=64 ! " +
      kOnCpu);
  launched.play();
  CHECK_FALSE(launched.pull());
  launched.results();
  CHECK(contains(launched.error, "could not be mapped"));
}

}  // namespace
}  // namespace saccade::test
