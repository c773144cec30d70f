// Real sources through the real pipeline, with the sample detector.
#include "pipelines/batching/pipeline.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <thread>

#include "hal/device/backend.h"
#include "pipelines/batching/stream_bench.h"
#include "pipelines/sources/gst/entry.h"
#include "pipelines/sources/inputs.h"
#include "runtime/image/image.h"
#include "runtime/load/open.h"
#include "tests/support/support.h"

namespace saccade::test {
namespace {

constexpr const char* kClip = "models/sample/clip.mp4";
constexpr int kClipFrames = 50;

doctest::skip needs_video() { return {!gst::available()}; }

std::shared_ptr<engine::Engine> sample_detector(const char* backend, int batch, const char* size = "") {
  ModelOptions options;
  options.model = "models/sample/sample.yaml";
  options.backend = backend;
  options.batch = batch;
  options.size = size;
  options.threads = 1;
  return std::make_shared<engine::Engine>(load::open_engine(load::load_to_run(options, {})));
}

sources::CameraSettings camera(const std::string& name, const std::string& uri,
                               const std::string& gstreamer = "") {
  sources::CameraSettings settings;
  settings.name = name;
  settings.uri = uri;
  settings.gstreamer = gstreamer;
  settings.model = "m";
  return settings;
}

std::vector<sources::Capture> read_all(const sources::CameraSettings& settings, int gpu = -1) {
  sources::SourceOptions options;
  options.gpu = gpu;
  const std::unique_ptr<sources::Source> source = sources::open_source(settings, options);
  std::vector<sources::Capture> captures;
  while (!source->ended())
    if (std::optional<sources::Capture> capture = source->read()) captures.push_back(std::move(*capture));
  return captures;
}

int difference(const Frame& a, const Frame& b) {
  const Image first = to_image(hal::snapshot(a, 64, 36)), second = to_image(hal::snapshot(b, 64, 36));
  int worst = 0;
  for (std::size_t i = 0; i < first.pixels.size(); ++i)
    worst = std::max(worst, std::abs(first.pixels[i] - second.pixels[i]));
  return worst;
}

/// Of whole JPEG blocks, since jpegenc pads a partial one with whatever lies beyond it.
Frame flat_frame(const std::string& rest, int gpu = -1) {
  const std::string source = "videotestsrc num-buffers=1 pattern=solid-color foreground-color=0xffc83c28 ! ";
  return read_all(camera("flat", "", source + "video/x-raw,format=RGB,width=208,height=144" + rest), gpu)
      .at(0)
      .frame;
}

TEST_CASE("GStreamer's formats, matrices and ranges keep their colour" * needs_video()) {
  struct Colour {
    std::string name;
    ColourMatrix matrix;
    bool full_range;
  };
  const Scratch scratch;
  const std::string yuv = std::string(256, 100) + std::string(64, 90) + std::string(64, '\xb4');
  const std::string source =
      "filesrc location=" + scratch.write("flat.yuv", yuv) +
      " ! queue ! video/x-raw,format=I420,width=16,height=16,framerate=1/1,colorimetry=";
  for (const Colour& colour :
       {Colour{"bt601", ColourMatrix::bt601, false}, Colour{"bt709", ColourMatrix::bt709, false},
        Colour{"1:4:0:0", ColourMatrix::bt601, true}, Colour{"1:3:0:0", ColourMatrix::bt709, true}}) {
    const Frame wanted{16,
                       16,
                       PixelFormat::i420,
                       {{&yuv[0], 16}, {&yuv[256], 8}, {&yuv[320], 8}},
                       Memory::host,
                       colour.matrix,
                       colour.full_range};
    for (const std::string format : {"NV12", "I420", "YV12", "YUY2", "UYVY", "Y444", "I420_10LE"}) {
      INFO(format, " ", colour.name);
      const std::string repack =
          " ! videoconvert dither=none ! video/x-raw,format=" + format + ",colorimetry=";
      const sources::CameraSettings settings =
          camera("flat", "", source + colour.name + repack + colour.name);
      CHECK(difference(read_all(settings).at(0).frame, wanted) <= 2);
    }
  }
  for (const std::string format : {"BGR", "RGBA", "BGRx", "ARGB"})
    CHECK(difference(flat_frame(" ! videoconvert ! video/x-raw,format=" + format), flat_frame("")) == 0);
}

TEST_CASE("a file loses no frame while models are swapped and other cameras come and go" * needs_video()) {
  std::mutex mutex;
  std::map<std::string, std::vector<std::int64_t>> seen;
  std::vector<std::string> ended;
  batching::Pipeline::Callbacks callbacks;
  callbacks.on_result = [&](FrameResult&& result) {
    const std::lock_guard<std::mutex> lock(mutex);
    seen[result.camera].push_back(result.index);
    return batching::Sequel{};
  };
  callbacks.on_end = [&](const std::string& name) {
    const std::lock_guard<std::mutex> lock(mutex);
    ended.push_back(name);
  };
  batching::Pipeline pipeline(callbacks);
  pipeline.set_model("m", sample_detector("cpu", 2, "64x64"));
  sources::CameraSettings file = camera("file", kClip);
  file.repeat = 3;
  pipeline.set_camera(file);
  for (int i = 0; i < 6; ++i) {
    pipeline.set_camera(camera("live", "", "videotestsrc is-live=true ! video/x-raw,width=32,height=32"));
    pipeline.set_model("m", sample_detector("cpu", 1 + i % 3, "64x64"));
    file.priority = i % 2 == 0 ? sources::Priority::high : sources::Priority::low;
    pipeline.set_camera(file);
    pipeline.remove_camera("live");
  }
  REQUIRE(pipeline.wait(std::chrono::minutes(2)));
  REQUIRE(seen["file"].size() == 3 * kClipFrames);
  for (std::size_t i = 0; i < seen["file"].size(); ++i)
    CHECK(seen["file"][i] == static_cast<std::int64_t>(i));
  CHECK(std::count(ended.begin(), ended.end(), "live") == 0);
  CHECK(std::count(ended.begin(), ended.end(), "file") == 1);
  CHECK(pipeline.cameras().at(0).state == CameraState::ended);
}

TEST_CASE("frames that wait for requests stay in order, even where their own model answers" * needs_video()) {
  for (const char* second : {"m", "other", "none such"}) {
    std::vector<std::int64_t> order;
    int answered = 0;
    const batching::Pipeline* models = nullptr;
    batching::Pipeline pipeline({[&](FrameResult&& result) {
      const hal::Region whole = hal::whole(result.frame);
      const auto request = models->request(second, {result.frame, {{0, 0, 99, 99}, {9, 9, 9, 9}, whole}});
      return batching::Sequel{
          {request}, [&, request, index = result.index, found = result.detections.size()] {
            order.push_back(index);
            const batching::Answer* answer = request->answer();
            answered += answer && answer->results.at(2).detections.size() == found ? 1 : 0;
          }};
    }});
    models = &pipeline;
    pipeline.set_model("m", sample_detector("cpu", 2, "64x64"));
    pipeline.set_model("other", sample_detector("cpu", 4, "64x64"));
    pipeline.set_camera(camera("file", kClip));
    REQUIRE(pipeline.wait(std::chrono::minutes(2)));
    CHECK(order.size() == kClipFrames);
    CHECK(std::is_sorted(order.begin(), order.end()));
    CHECK(answered == (std::string(second) == "none such" ? 0 : kClipFrames));
  }
}

TEST_CASE("a live camera goes on without an answer that never comes" * needs_video()) {
  std::atomic<int> resumed{0};
  batching::Pipeline pipeline({[&](FrameResult&&) {
    return batching::Sequel{{std::make_shared<batching::Request>()}, [&] { ++resumed; }};
  }});
  pipeline.set_model("m", sample_detector("cpu", 1, "64x64"));
  pipeline.set_camera(camera("live", "", "videotestsrc is-live=true ! video/x-raw,width=32,height=32"));
  while (resumed < 5) REQUIRE(!pipeline.wait(std::chrono::milliseconds(5)));
  pipeline.drain();
  CHECK(pipeline.cameras().at(0).frames == resumed);
}

TEST_CASE("packets come ahead of their frames, on the same clock" * needs_video()) {
  std::mutex mutex;
  std::vector<Packet> packets;
  int matched = 0;
  batching::Pipeline::Callbacks callbacks;
  callbacks.on_packet = [&](const std::string&, const Packet& packet) {
    const std::lock_guard<std::mutex> lock(mutex);
    packets.push_back(packet);
  };
  callbacks.on_result = [&](FrameResult&& result) {
    const std::lock_guard<std::mutex> lock(mutex);
    for (const Packet& packet : packets) matched += std::abs(packet.pts_ms - result.pts_ms) < 0.01 ? 1 : 0;
    return batching::Sequel{};
  };
  batching::Pipeline pipeline(callbacks);
  pipeline.set_model("m", sample_detector("cpu", 1, "64x64"));
  sources::CameraSettings file = camera("file", kClip);
  file.packets = true;
  file.fps = 5;
  pipeline.set_camera(file);
  REQUIRE(pipeline.wait(std::chrono::minutes(2)));
  REQUIRE(packets.size() == kClipFrames);
  CHECK(packets[0].keyframe);
  CHECK(!packets[1].keyframe);
  CHECK(contains(*packets[0].caps, "video/x-h264"));
  CHECK(packets[0].caps == packets.back().caps);
  CHECK(matched == kClipFrames / 2);
  CHECK(pipeline.cameras().at(0).skipped == kClipFrames / 2);
}

TEST_CASE("a stuck callback shows as a stall, and one that throws is fatal") {
  std::atomic<bool> released{false};
  batching::Pipeline pipeline({[&](FrameResult&&) -> batching::Sequel {
    while (!released) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    throw Error("no room");
  }});
  pipeline.set_model("m", sample_detector("cpu", 1, "64x64"));
  CHECK(pipeline.stalled_for().count() == 0);
  sources::CameraSettings images = camera("images", "");
  images.files.assign(20, "models/sample/picture.jpg");
  pipeline.set_camera(images);
  while (pipeline.stalled_for().count() < 50) REQUIRE(!pipeline.wait(std::chrono::milliseconds(5)));
  released = true;
  CHECK_THROWS_WITH(pipeline.wait(std::chrono::minutes(2)), "no room");
}

TEST_CASE("calibration takes frames from the whole length of a video" * needs_video()) {
  const std::vector<sources::Capture> all = read_all(camera("clip", kClip));
  const std::unique_ptr<FrameSource> source = sources::open_inputs({kClip, "models/sample/picture.jpg"}, 5);
  for (int i = 0; i < 5; ++i) CHECK(difference(source->next().value(), all.at(10 * i).frame) == 0);
  CHECK(source->next().value().format == PixelFormat::rgb);
  CHECK(!source->next());
}

TEST_CASE("NVDEC's frames are read in place, and equal those brought to the host" * needs_video() *
          needs_gpu()) {
  const std::vector<sources::Capture> host = read_all(camera("clip", kClip));
  const std::vector<sources::Capture> device = read_all(camera("clip", kClip), 0);
  REQUIRE(device.size() == kClipFrames);
  for (int i = 0; i < kClipFrames; ++i) {
    CHECK(device[i].frame.memory == Memory::device);
    CHECK(!device[i].copied);
    CHECK(device[i].pts_ms == doctest::Approx(100 * i));
    CHECK(difference(device[i].frame, host.at(i).frame) <= 1);
  }
}

void check_motion_jpeg(int gpu) {
  for (const std::string format : {"I420", "Y42B"}) {
    const std::string encoder =
        " ! videoconvert ! video/x-raw,colorimetry=1:4:0:0,format=" + format + " ! jpegenc";
    CHECK(difference(flat_frame(encoder, gpu), flat_frame("")) <= 4);
  }
}

TEST_CASE("Motion JPEG keeps its colour" * needs_video()) { check_motion_jpeg(-1); }

TEST_CASE("Motion JPEG keeps its colour, whichever decoder a GPU gets" * needs_video() * needs_gpu()) {
  check_motion_jpeg(0);
}

TEST_CASE("streams that share batches on the GPU get a solo run's boxes, with no copy" * needs_video() *
          needs_gpu()) {
  const batching::StreamBench bench = batching::bench_streams(sample_detector("cuda", 8), kClip, 4, 0.2);
  CHECK(bench.frames == 4 * kClipFrames * bench.repeats);
  CHECK(bench.copies == 0);
  CHECK(bench.mismatches == 0);
}

}  // namespace
}  // namespace saccade::test
