#include "pipelines/batching/stream_bench.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <future>
#include <nlohmann/json.hpp>
#include <utility>

#include "pipelines/batching/pipeline.h"
#include "pipelines/batching/summary.h"
#include "pipelines/batching/worker.h"

namespace saccade::batching {
namespace {

constexpr int kMaxStreams = 256;
constexpr const char* kTimedModel = "model";

/// When each frame came, in order.
struct Span {
  std::int64_t frames() const { return static_cast<std::int64_t>(times.size()); }
  double seconds() const { return times.empty() ? 0 : between(0, times.size() - 1); }
  double fps() const { return frames() > 1 ? static_cast<double>(frames() - 1) / seconds() : 0; }
  /// How long it would have taken at the pace of its middle half, without the streams' starts and ends.
  double steady_seconds() const { return 2 * between(times.size() / 4, times.size() * 3 / 4); }
  double between(std::size_t first, std::size_t last) const {
    return std::chrono::duration<double>(times.at(last) - times.at(first)).count();
  }

  std::vector<sources::SteadyClock::time_point> times;
};

bool near(const Detection& a, const Detection& b) {
  const float apart =
      std::max({std::abs(a.x1 - b.x1), std::abs(a.y1 - b.y1), std::abs(a.x2 - b.x2), std::abs(a.y2 - b.y2)});
  return a.class_id == b.class_id && std::abs(a.score - b.score) <= 0.01F && apart <= 0.5F;
}

/// Near-equal scores may come in either order.
bool same(const Detections& a, const Detections& b) {
  return std::is_permutation(a.begin(), a.end(), b.begin(), b.end(), near);
}

sources::CameraSettings stream_of(const std::string& video, int index, int repeats) {
  sources::CameraSettings settings;
  settings.name = fmt::format("stream {}", index);
  settings.uri = video;
  settings.model = kTimedModel;
  settings.repeat = repeats;
  return settings;
}

Span decode_alone(const std::string& video, int streams, int repeats, int gpu) {
  const auto decode = [&](int index) {
    sources::SourceOptions options;
    options.gpu = gpu;
    const std::unique_ptr<sources::Source> source =
        sources::open_source(stream_of(video, index, repeats), options);
    Span span;
    while (!source->ended())
      if (source->read()) span.times.push_back(sources::SteadyClock::now());
    return span;
  };
  std::vector<std::future<Span>> running;
  running.reserve(streams);
  for (int i = 0; i < streams; ++i) running.push_back(std::async(std::launch::async, decode, i));
  Span all;
  for (std::future<Span>& stream : running) {
    const Span one = stream.get();
    all.times.insert(all.times.end(), one.times.begin(), one.times.end());
  }
  std::sort(all.times.begin(), all.times.end());
  return all;
}

struct Run {
  Span span;
  std::vector<CameraStatus> cameras;
  ModelStatus model;
};

Run detect(const std::shared_ptr<engine::Engine>& detector, const std::string& video, int streams,
           int repeats, const std::function<void(FrameResult&)>& on_result) {
  Run run;
  Pipeline pipeline({[&](FrameResult&& result) {
    run.span.times.push_back(sources::SteadyClock::now());
    on_result(result);
    return Sequel{};
  }});
  pipeline.set_model(kTimedModel, detector);
  for (int i = 0; i < streams; ++i) pipeline.set_camera(stream_of(video, i, repeats));
  while (!pipeline.wait(std::chrono::seconds(1))) continue;
  run.cameras = pipeline.cameras();
  run.model = pipeline.models().front();
  for (const CameraStatus& camera : run.cameras)
    if (camera.state == CameraState::failed) throw Error(camera.error);
  return run;
}

int repeats_for(double seconds, double one_pass_s) {
  constexpr double kMargin = 1.15;
  return static_cast<int>(std::clamp(std::ceil(kMargin * seconds / std::max(one_pass_s, 1e-3)), 1.0, 1e4));
}

/// Whether `span`, of so many `repeats`, was too short. They are then raised to what should be enough.
bool lengthen(int& repeats, const Span& span, double seconds) {
  if (span.seconds() >= seconds) return false;
  const int enough = repeats_for(seconds, std::min(span.seconds(), span.steady_seconds()) / repeats);
  return std::exchange(repeats, std::max(repeats, enough)) < enough;
}

}  // namespace

StreamBench bench_streams(const std::shared_ptr<engine::Engine>& detector, const std::string& video,
                          int streams, double seconds) {
  if (streams < 1 || streams > kMaxStreams)
    throw InputError(fmt::format("--streams must be from 1 to {}, not {}", kMaxStreams, streams));
  const sources::CameraSettings one = stream_of(video, 0, 1);
  if (sources::kind_of(one) != sources::SourceKind::files)
    throw InputError(sources::redact(video) +
                     ": --input must be a video file; record some of the camera first");
  sources::check_source(one);
  const int gpu = gpu_of(*detector);

  Span decoding = decode_alone(video, streams, 1, gpu);
  if (decoding.frames() < 2 * streams)
    throw InputError(video + ": --input must be a video of several frames");
  int repeats = 1;
  while (lengthen(repeats, decoding, seconds)) decoding = decode_alone(video, streams, repeats, gpu);

  std::vector<Detections> solo;
  double last_ms = 0;
  const Run alone = detect(detector, video, 1, 1, [&](FrameResult& result) {
    solo.push_back(std::move(result.detections));
    last_ms = result.pts_ms;
  });
  // A detector that one stream keeps busy will take `streams` times as long over them all.
  if (std::string_view(slowest_stage(alone.cameras, alone.model)) == "detection")
    repeats = std::min(repeats, repeats_for(seconds, alone.span.seconds() * streams));

  StreamBench bench;
  const auto detect_all = [&] {
    bench.mismatches = 0;
    return detect(detector, video, streams, repeats, [&](FrameResult& result) {
      if (!same(result.detections, solo[result.index % solo.size()])) ++bench.mismatches;
    });
  };
  Run all = detect_all();
  while (lengthen(repeats, all.span, seconds)) all = detect_all();
  bench.streams = streams;
  bench.repeats = repeats;
  bench.decoder = all.cameras.front().decoder;
  bench.route = all.cameras.front().route;
  bench.slowest_stage = slowest_stage(all.cameras, all.model);
  bench.video_fps = 1000 * static_cast<double>(solo.size() - 1) / std::max(last_ms, 1.0);
  bench.decode_fps = decoding.fps();
  bench.fps = all.span.fps();
  bench.seconds = all.span.seconds();
  bench.mean_batch = static_cast<double>(all.model.frames) / static_cast<double>(all.model.batches);
  bench.frames = all.span.frames();
  bench.lost = static_cast<std::int64_t>(solo.size()) * streams * repeats - bench.frames;
  for (const CameraStatus& camera : all.cameras) bench.copies += camera.copies;
  return bench;
}

std::string to_json(const StreamBench& b) {
  return fmt::format(R"({{"streams":{},"fits":{},"fps":{:.1f},"decode_fps":{:.1f},"video_fps":{:.2f},)"
                     R"("frames":{},"lost":{},"copies":{},"mismatches":{},"seconds":{:.2f},"repeats":{},)"
                     R"("mean_batch":{:.1f},"decoder":{},"route":{},"slowest_stage":{}}})",
                     b.streams, b.fps >= b.streams * b.video_fps, b.fps, b.decode_fps, b.video_fps, b.frames,
                     b.lost, b.copies, b.mismatches, b.seconds, b.repeats, b.mean_batch, json_text(b.decoder),
                     json_text(b.route), json_text(b.slowest_stage));
}

std::string to_text(const StreamBench& b) {
  const double needed = b.streams * b.video_fps;
  const std::string verdict =
      b.fps >= needed
          ? fmt::format("They fit, and about {:.0f} would.", std::floor(b.fps / b.video_fps))
          : fmt::format("They do not fit at full rate: each would get {:.1f}.", b.fps / b.streams);
  return fmt::format(
      "{} streams at {:.4g} frames a second need {:.0f}. {}\n"
      "  with the detector  {:.1f} frames a second, {:.0f}% of decoding alone, in batches of {:.1f}\n"
      "  decoding alone     {:.1f} frames a second, by {}\n"
      "  slowest stage      {}\n"
      "  frames             {} in {:.1f} s: {} lost, {} copied, {} unlike a solo run\n"
      "  route              {}",
      b.streams, b.video_fps, needed, verdict, b.fps, 100 * b.fps / b.decode_fps, b.mean_batch, b.decode_fps,
      b.decoder, b.slowest_stage, b.frames, b.seconds, b.lost, b.copies, b.mismatches, b.route);
}

}  // namespace saccade::batching
