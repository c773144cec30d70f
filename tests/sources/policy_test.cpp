// The decisions that need no camera: addresses, rates, batches and V4L2 modes.
#include <cmath>
#include <future>
#include <nlohmann/json.hpp>
#include <thread>
#include <utility>

#include "pipelines/batching/batcher.h"
#include "pipelines/batching/rate_limit.h"
#include "pipelines/sources/common/uri.h"
#include "pipelines/sources/v4l2/modes.h"
#include "tests/support/support.h"

namespace saccade::test {
namespace {

Url camera_url(const std::string& text) { return parse_url(text, Password::as_typed).value(); }

TEST_CASE("credentials are split from an address, however the password is written") {
  for (const std::string password :
       {"plain", "p@ss", "a#b?c", "a/b", "a:b", "a b", "a@b c", "a/b c", "a@b/c"}) {
    const std::string uri = "RTSP://admin:" + password + "@gate.example:554/live?channel=1";
    const Url address = camera_url(uri);
    CHECK(address.location() == "rtsp://gate.example:554/live?channel=1");
    CHECK(address.username == "admin");
    CHECK(address.password == password);
    CHECK(sources::redact(uri) == "RTSP://admin:***@gate.example:554/live?channel=1");
  }
  CHECK(camera_url("rtsp://a%40b:c%2Fd@gate.example").password == "c/d");
  CHECK(camera_url("http://gate.example:80/a@b").location() == "http://gate.example:80/a@b");
  CHECK(camera_url("http://[::1]/a@b").location() == "http://[::1]/a@b");
  for (const char* text : {"srt://:7001?mode=listener", "csi://0", "file:///a%20b.mp4", "rtsp://[::1]:554"})
    CHECK(camera_url(text).location() == text);
  CHECK(camera_url("rtsp://gate.example:/live").location() == "rtsp://gate.example/live");
  CHECK(camera_url("rtsp://admin:123#4@gate.example/").password == "123#4");
  CHECK(parse_url("http://hook.example:81?to=a@b.example", Password::with_at).value().endpoint.host ==
        "hook.example");
  CHECK(!parse_url("rtsp://gate.example:65536/", Password::as_typed));
  CHECK(sources::path_of("file:///a%20b.mp4") == "/a b.mp4");
  CHECK(sources::path_of("100%25.mp4") == "100%25.mp4");
}

TEST_CASE("no_proxy names a host by itself, by a domain above it, or by its network") {
  for (const char* list : {"*", "gate.site.example", "a, .site.example", "*.EXAMPLE"})
    CHECK_MESSAGE(sources::is_listed_host(camera_url("http://gate.site.example:81/v.cgi"), list), list);
  for (const char* list : {"", ",", "te.example", "gate", "10.0.0.0/8"})
    CHECK_MESSAGE(!sources::is_listed_host(camera_url("http://gate.site.example:81/v.cgi"), list), list);
  CHECK(sources::is_listed_host(camera_url("http://192.0.2.77/"), "192.0.2.64/26"));
  CHECK(!sources::is_listed_host(camera_url("http://192.0.2.7/"), "192.0.2.64/26"));
}

TEST_CASE("passwords are hidden in queries, pipelines and messages") {
  CHECK(sources::redact("http://gate.example/v.cgi?user=a&PWD=b&n=1") ==
        "http://gate.example/v.cgi?user=a&PWD=***&n=1");
  CHECK(sources::redact("rtspsrc user-pw=\"a b\" ! queue") == "rtspsrc user-pw=\"***\" ! queue");
  CHECK(sources::redact("rtsp://gate.example:554/live is down") == "rtsp://gate.example:554/live is down");
  CHECK(sources::redact("rtsp://a:b@gate.example/live, rtsp://c:d@yard.example/live") ==
        "rtsp://a:***@gate.example/live, rtsp://c:***@yard.example/live");
  CHECK(sources::redact("rtsp://a:123/b c@gate.example/live is down") ==
        "rtsp://a:***@gate.example/live is down");
  CHECK(sources::redact("rtsp://a b:c@gate.example/live") == "rtsp://a b:***@gate.example/live");
  CHECK(sources::redact("rtsp://gate.example:554/live, rtsp://gate.example or rtsp://c:d@yard.example") ==
        "rtsp://gate.example:554/live, rtsp://gate.example or rtsp://c:***@yard.example");
  sources::CameraSettings settings;
  settings.password = "hunter2";
  CHECK(sources::redact("refused hunter2, then hunter2", settings) == "refused ***, then ***");
}

TEST_CASE("any bytes make a valid JSON string") {
  CHECK(json_text("a\"b\\c\n\xc3\xa9") == "\"a\\\"b\\\\c\\n\xc3\xa9\"");
  CHECK(json_text("\xe9t") == "\"\xef\xbf\xbdt\"");
  CHECK(json_text("\xed\xa0\x80") == "\"\xef\xbf\xbd\xef\xbf\xbd\xef\xbf\xbd\"");
}

TEST_CASE("a rate limit keeps evenly spaced frames, through jitter") {
  for (const double fps : {1.0, 7.0, 10.0, 15.0, 24.0, 30.0, 60.0}) {
    batching::RateLimit limit;
    int kept = 0, longest_gap = 0, previous = 0;
    for (int i = 0; i < 600; ++i) {
      if (!limit.admit(i * 1000.0 / 30 + (i * 7 % 5 - 2), fps)) continue;
      ++kept;
      longest_gap = std::max(longest_gap, i - std::exchange(previous, i));
    }
    CAPTURE(fps);
    CHECK(std::abs(kept - 20 * std::min(fps, 30.0)) <= 1);
    CHECK(longest_gap <= std::ceil(30 / fps));
  }
}

struct Queue {
  Queue(batching::Batcher& owner, const char* camera, sources::Priority priority, bool is_live = true)
      : batcher(owner), name(camera), live(is_live), lane(owner.add_lane(meter, priority)) {}

  void push(int count = 1, int regions = 1) {
    for (int i = 0; i < count; ++i) {
      auto item = std::make_shared<batching::Batcher::Item>();
      item->result.camera = name;
      item->result.index = next++;
      item->result.live = live;
      item->regions.resize(regions);
      batcher.push(lane, std::move(item));
    }
  }

  batching::Batcher& batcher;
  std::string name;
  bool live;
  batching::Meter meter;
  batching::Batcher::Lane* lane;
  int next = 0;
};

/// Such as "a0 b0 a1". A request is "?", and a share of other than one region has its count: "a0*3".
std::string take(batching::Batcher& batcher) {
  std::string names;
  for (const batching::Batcher::Share& share : batcher.take()) {
    const FrameResult& frame = share.item->result;
    names += names.empty() ? "" : " ";
    names += share.item->request ? "?" : frame.camera + std::to_string(frame.index);
    if (share.count != 1) names += "*" + std::to_string(share.count);
    if (share.is_last()) batcher.finish(*share.item, true);
  }
  return names;
}

TEST_CASE("a frame's regions span batches, and a still frame keeps its place and takes no slot") {
  batching::Batcher batcher;
  batcher.set_model(4);
  Queue file(batcher, "f", sources::Priority::normal, false);
  for (const int regions : {6, 0, 3}) file.push(1, regions);
  CHECK(take(batcher) == "f0*4");
  batcher.set_model(4);  // Another model must not finish what this one began.
  CHECK(take(batcher) == "f0*4");
  CHECK(take(batcher) == "f0*2 f1*0 f2*2");
  CHECK(take(batcher) == "f2");
  CHECK(file.meter.read().frames == 2);
  CHECK(file.meter.read().still == 1);
}

TEST_CASE("a still frame is read after all, if the one that moved was dropped") {
  batching::Batcher batcher;
  batcher.set_model(64);
  Queue camera(batcher, "c", sources::Priority::normal);
  camera.push(1, 2);
  camera.push(50, 0);
  std::this_thread::sleep_for(batching::Batcher::kPatience * 1.1);
  CHECK(take(batcher) == "c50*2");
}

TEST_CASE("requests yield to live cameras, take turns with files, and expire") {
  batching::Batcher batcher;
  batcher.set_model(8);
  Queue live(batcher, "l", sources::Priority::low), file(batcher, "f", sources::Priority::low, false);
  const auto expired = batcher.request({{}, {}, sources::SteadyClock::now() - std::chrono::seconds(1)});
  file.push(2);
  live.push();
  for (int i = 0; i < 2; ++i) batcher.request({});
  CHECK(take(batcher) == "l0 ? f0 ? f1");
  CHECK(expired->settled());
  CHECK(expired->answer() == nullptr);
}

TEST_CASE("a batch takes high priority first, and equals in turn") {
  batching::Batcher batcher;
  batcher.set_model(3);
  Queue low(batcher, "l", sources::Priority::low, false), a(batcher, "a", sources::Priority::normal, false),
      b(batcher, "b", sources::Priority::normal, false), high(batcher, "h", sources::Priority::high, false);
  for (Queue* queue : {&low, &a, &b, &high}) queue->push(2);
  CHECK(take(batcher) == "h0 h1 a0");
  CHECK(take(batcher) == "b0 a1 b1");
  CHECK(batcher.take_if_full().empty());
  CHECK(take(batcher) == "l0 l1");  // Not full, so it went at its deadline.
  CHECK(low.meter.read().frames == 2);
}

TEST_CASE("a live camera drops its oldest frames, and counts them") {
  batching::Batcher batcher;
  batcher.set_model(64);
  Queue camera(batcher, "c", sources::Priority::normal);
  camera.push(50);
  CHECK(camera.meter.read().drops > 50 - sources::kFramesLent);
  std::this_thread::sleep_for(batching::Batcher::kPatience * 1.1);
  CHECK(take(batcher) == "c49");
  CHECK(camera.meter.read().drops == 49);
}

TEST_CASE("at twice the load results stay fresh, and high priority keeps its rate") {
  using namespace std::chrono_literals;
  static batching::Batcher::Time now;
  for (const int batch : {1, 4}) {
    CAPTURE(batch);
    batching::Batcher batcher([] { return now; });
    batcher.set_model(batch);
    std::deque<Queue> cameras;
    cameras.emplace_back(batcher, "high", sources::Priority::high);
    for (int i = 0; i < 6; ++i) cameras.emplace_back(batcher, "normal", sources::Priority::normal);
    cameras.emplace_back(batcher, "low", sources::Priority::low);

    // For a minute, eight cameras each give 10 frames a second to a detector that takes 25 ms for one.
    batching::Batcher::Batch running;
    batching::Batcher::Time done;
    std::chrono::nanoseconds oldest{0};
    for (int ms = 0; ms < 60'000; ++ms, now += 1ms) {
      for (int i = 0; i < 8; ++i)
        if (ms % 100 == 11 * i) cameras[i].push();
      if (now < done) continue;
      for (const batching::Batcher::Share& share : running) {
        oldest = std::max(oldest, now - share.item->queued);
        batcher.finish(*share.item, true);
      }
      running = batcher.take_if_full();
      if (!running.empty()) done = now + batch * 25ms;
    }

    CHECK(oldest <= batching::Batcher::kPatience + batch * 25ms);
    CHECK(cameras.front().meter.read().drops == 0);
    CHECK(cameras.back().meter.read().frames >= 25);  // one in each 2 s
    std::int64_t frames = 0;
    for (const Queue& camera : cameras) {
      const CameraStatus status = camera.meter.read();
      frames += status.frames;
      CHECK(status.frames + status.drops + camera.lane->queue.size() + camera.lane->in_flight == 600);
      if (camera.name == "normal") CHECK(std::abs(status.frames - 295) <= 10);  // an equal share of the rest
    }
    CHECK(frames >= 2390);  // of the 2,400 that the detector can do
  }
}

TEST_CASE("a file waits for room, and loses nothing") {
  batching::Batcher batcher;
  Queue file(batcher, "f", sources::Priority::normal, false);
  std::future<void> reading = std::async(std::launch::async, [&] { file.push(50); });
  CHECK(reading.wait_for(std::chrono::milliseconds(50)) == std::future_status::timeout);
  for (int i = 0; i < 50; ++i) CHECK(take(batcher) == "f" + std::to_string(i));
  CHECK(file.meter.read().drops == 0);
}

TEST_CASE("a camera's mode is the size asked for, at a full rate, and raw if that can be") {
  const auto mode = [](const char* format, int width, int height, unsigned fps) {
    return v4l2::Mode{&v4l2::format_named(format), width, height, {1, fps}};
  };
  const std::vector<v4l2::Mode> webcam = {mode("yuyv", 640, 480, 15),   mode("yuyv", 640, 480, 30),
                                          mode("yuyv", 1280, 720, 10),  mode("mjpeg", 640, 480, 30),
                                          mode("mjpeg", 1280, 720, 60), mode("mjpeg", 1280, 720, 30),
                                          mode("mjpeg", 1920, 1080, 30)};
  const auto choose = [&](int width, int height, const char* format) {
    sources::CameraSettings settings;
    settings.width = width;
    settings.height = height;
    settings.format = format;
    const v4l2::Mode chosen = v4l2::choose_mode(webcam, settings);
    return chosen.format->name +
           (" " + std::to_string(chosen.width) + " " + std::to_string(chosen.interval.denominator));
  };
  CHECK(choose(0, 0, "") == "mjpeg 1280 30");
  CHECK(choose(640, 480, "") == "yuyv 640 30");
  CHECK(choose(0, 0, "yuyv") == "yuyv 1280 10");
  CHECK(contains(input_error([&] { choose(800, 600, ""); }), "only 640x480, 1280x720, 1920x1080"));
  CHECK(contains(input_error([&] { choose(0, 0, "nv12"); }), "only mjpeg, yuyv"));
}

}  // namespace
}  // namespace saccade::test
