#include "pipelines/sources/gst/session.h"

#include <gst/app/gstappsink.h>
#include <gst/video/video.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <thread>
#include <utility>

#include "base/log.h"
#include "pipelines/sources/common/uri.h"
#include "pipelines/sources/gst/sample_import.h"
#include "saccade/error.h"

namespace saccade::gst {
namespace {

/// So many bad pictures in a row mean that the stream will not mend by itself.
constexpr int kMaxDamaged = 50;
constexpr double kMaxStepBackMs = 1000;
constexpr std::chrono::seconds kMaxFileSilence(60);

/// Tells decoders that any stride and offset can be read, which spares them a copy of each frame.
GstPadProbeReturn accept_any_layout(GstPad*, GstPadProbeInfo* info, gpointer) {
  GstQuery* query = GST_PAD_PROBE_INFO_QUERY(info);
  if (GST_QUERY_TYPE(query) != GST_QUERY_ALLOCATION) return GST_PAD_PROBE_OK;
  gst_query_add_allocation_meta(query, GST_VIDEO_META_API_TYPE, nullptr);
  return GST_PAD_PROBE_HANDLED;
}

/// It never drops: frames are dropped in the batcher, where they are counted.
Ref<GstElement> make_sink() {
  Ref<GstElement> sink = make_element("appsink");
  g_object_set(sink.get(), "sync", FALSE, "async", FALSE, "enable-last-sample", FALSE, "max-buffers", 1U,
               nullptr);
  const Ref<GstPad> pad(gst_element_get_static_pad(sink.get(), "sink"));
  gst_pad_add_probe(pad.get(), GST_PAD_PROBE_TYPE_QUERY_DOWNSTREAM, accept_any_layout, nullptr, nullptr);
  return sink;
}

GQuark domain_of(GstMessage* message) {
  GError* raw = nullptr;
  (GST_MESSAGE_TYPE(message) == GST_MESSAGE_ERROR ? gst_message_parse_error : gst_message_parse_warning)(
      message, &raw, nullptr);
  return Ref<GError>(raw)->domain;
}

std::string describe_route(const Chain& chain, const GstCaps* caps, int gpu) {
  if (chain.in_place)
    return has_feature(caps, kNvmmFeature) ? "NVMM, read in place" : "CUDA memory, read in place";
  if (!chain.downloaded) return sources::host_route(gpu);
  return gpu < 0 ? "host memory, copied there from the GPU"
                 : "host memory, copied there from the GPU and back";
}

}  // namespace

Session::Session(const sources::CameraSettings& settings, const sources::SourceOptions& options, Route route)
    : settings_(settings),
      options_(options),
      request_{route, options.gpu, sources::expect_live(settings), options.decode},
      head_(make_head(settings)),
      sink_(make_sink()),
      clock_(head_.pipeline.get(), options.timeline),
      tap_(clock_, options.on_packet),
      demuxing_(head_.demuxer.get(), {[this](GstPad* pad, const GstCaps* caps) { link(pad, caps); },
                                      [this] {
                                        report({"it holds no video", true});
                                      }}) {
  info_.live = request_.live;
  start();
}

Session::~Session() {
  {
    const std::lock_guard<std::mutex> lock(chain_mutex_);
    closing_ = true;
  }
  const sources::SteadyClock::time_point deadline = sources::SteadyClock::now() + std::chrono::seconds(2);
  while (token_.use_count() > 1 && sources::SteadyClock::now() < deadline)
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  gst_element_set_state(head_.pipeline.get(), GST_STATE_NULL);
}

void Session::start() {
  GstElement* pipeline = head_.pipeline.get();
  gst_bin_add(GST_BIN(pipeline), sink_.get());
  // Nothing stays on the bus, so a pipeline that runs for months piles nothing up there.
  const auto listen = [](GstBus*, GstMessage* message, gpointer self) {
    static_cast<Session*>(self)->hear(message);
    gst_message_unref(message);
    return GST_BUS_DROP;
  };
  gst_bus_set_sync_handler(Ref<GstBus>(gst_element_get_bus(pipeline)).get(), listen, this, nullptr);
  const auto count = [](GstPad*, GstPadProbeInfo*, gpointer self) {
    ++static_cast<Session*>(self)->signs_of_life_;
    return GST_PAD_PROBE_OK;
  };
  gst_pad_add_probe(Ref<GstPad>(gst_element_get_static_pad(head_.demuxer.get(), "sink")).get(),
                    GST_PAD_PROBE_TYPE_BUFFER, count, this, nullptr);
  if (GstContext* context = cuda_context(options_.gpu)) gst_element_set_context(pipeline, context);

  const GstStateChangeReturn paused = gst_element_set_state(pipeline, GST_STATE_PAUSED);
  if (paused == GST_STATE_CHANGE_NO_PREROLL) clock_.expect_capture_times();
  if (paused == GST_STATE_CHANGE_FAILURE ||
      gst_element_set_state(pipeline, GST_STATE_PLAYING) == GST_STATE_CHANGE_FAILURE)
    report({"the pipeline did not start", true});
}

void Session::link(GstPad* pad, const GstCaps* caps) try {
  const std::lock_guard<std::mutex> lock(chain_mutex_);
  if (closing_) return;
  if (chain_.elements.empty()) add_chain(caps);
  const Ref<GstPad> first(gst_element_get_static_pad(chain_.elements.front().get(), "sink"));
  // Of several video streams, the first is taken.
  if (gst_pad_is_linked(first.get()) == FALSE && gst_pad_link(pad, first.get()) != GST_PAD_LINK_OK)
    throw Error("decoder " + chain_.decoder + " does not take this " + codec_);
} catch (const std::exception& error) {
  report({error.what()});
}

void Session::add_chain(const GstCaps* caps) {
  codec_ = type_of(caps);
  chain_ = make_chain(caps, request_);
  if (chain_.tap != nullptr) tap_.attach(chain_.tap);
  GstElement* next = sink_.get();
  for (auto step = chain_.elements.rbegin(); step != chain_.elements.rend(); next = (step++)->get()) {
    GstElement* element = step->get();
    gst_bin_add(GST_BIN(head_.pipeline.get()), element);
    if (gst_element_link(element, next) == FALSE || gst_element_sync_state_with_parent(element) == FALSE)
      throw Error(fmt::format("{} did not start", GST_OBJECT_NAME(gst_element_get_factory(element))));
  }
}

void Session::hear(GstMessage* message) {
  if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_PROGRESS) ++signs_of_life_;
  if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_WARNING && domain_of(message) == GST_STREAM_ERROR &&
      GST_IS_VIDEO_DECODER(message->src))
    ++damaged_;
  if (GST_MESSAGE_TYPE(message) != GST_MESSAGE_ERROR) return;
  // Some releases of souphttpsrc say no more of a refused connection than "internal data stream error".
  if (domain_of(message) == GST_STREAM_ERROR &&
      std::strcmp(G_OBJECT_TYPE_NAME(message->src), "GstSoupHTTPSrc") == 0 && tap_.packets() == 0)
    report({"the connection failed", true});
  report({describe_error(message),
          domain_of(message) == GST_RESOURCE_ERROR && !GST_IS_VIDEO_DECODER(message->src)});
}

void Session::report(Failure failure) {
  const std::lock_guard<std::mutex> lock(failure_mutex_);
  if (!failure_) failure_ = std::move(failure);
}

std::optional<sources::Capture> Session::read() {
  if (ended_) return std::nullopt;
  auto* sink = GST_APP_SINK(sink_.get());
  Ref<GstSample> sample(
      gst_app_sink_try_pull_sample(sink, std::chrono::nanoseconds(sources::kReadTimeout).count()));
  info_.packets = tap_.packets();
  info_.signs_of_life = signs_of_life_;
  if (info_.live && damaged_ >= kMaxDamaged) fail({"the data is corrupt"});
  if (sample) empty_reads_ = 0;
  if (sample) return capture(std::move(sample));
  // An error is posted before the end that it causes.
  const bool at_end = gst_app_sink_is_eos(sink) != FALSE;
  check();
  if (at_end && frames_ == 0) fail({info_.live ? "the stream ended" : "it holds no whole frame", info_.live});
  ended_ = at_end;
  return std::nullopt;
}

void Session::check() {
  if (frames_ == 0 && demuxing_.gave_up()) report({"it holds no stream that can be played", true});
  // A file has no reason to keep its reader waiting.
  if (sources::kind_of(settings_) == sources::SourceKind::files &&
      ++empty_reads_ * sources::kReadTimeout > kMaxFileSilence)
    report({"nothing more comes out of it"});
  std::unique_lock<std::mutex> lock(failure_mutex_);
  const std::optional<Failure> failure = failure_;
  lock.unlock();
  if (failure) fail(*failure);
  // Hardware decoders can swallow a stream that they do not understand.
  if (frames_ == 0 && info_.live && tap_.keyframes() >= 3 && tap_.packets() >= 100)
    fail({"the decoder gives no pictures"});
}

void Session::fail(const Failure& failure) {
  ended_ = true;
  if (frames_ == 0 && !failure.upstream) {
    const std::lock_guard<std::mutex> lock(chain_mutex_);
    if (chain_.in_place) throw TryRoute{Route::copy, failure.cause};
    if (chain_.hardware) throw TryRoute{Route::software, failure.cause};
  }
  if (sources::kind_of(settings_) != sources::SourceKind::files) throw Error(failure.cause);
  throw InputError(fmt::format(
      "{}: cannot read it as {}: {}", sources::path_of(settings_.uri),
      frames_ == 0 ? "an image or a video" : fmt::format("video past frame {}", frames_), failure.cause));
}

sources::Capture Session::capture(Ref<GstSample> sample) {
  if (frames_ == 0) describe(gst_sample_get_caps(sample.get()));
  const bool corrupt = GST_BUFFER_FLAG_IS_SET(gst_sample_get_buffer(sample.get()), GST_BUFFER_FLAG_CORRUPTED);
  if ((corrupt ? ++damaged_ : damaged_.exchange(0)) > 0 && !std::exchange(warned_, true))
    log::warn("{}: the video is damaged near frame {}", settings_.name, frames_);
  const bool nvmm = has_feature(gst_sample_get_caps(sample.get()), kNvmmFeature);
  sources::Capture capture;
  place_in_time(sample.get(), capture);
  try {
    if (options_.decode) capture.frame = to_frame(sample.get(), options_.gpu, token_);
  } catch (const Error& error) {
    fail({error.what()});
  }
  // Not every decoder marks its output. An NVMM surface says for itself.
  if (codec_ == "image/jpeg" && !nvmm) {
    capture.frame.matrix = ColourMatrix::bt601;
    capture.frame.full_range = true;
  }
  capture.frame.rotation = demuxing_.rotation();
  capture.copied = chain_.downloaded || (!chain_.in_place && options_.gpu >= 0);
  ++frames_;
  return capture;
}

void Session::describe(const GstCaps* caps) {
  const std::lock_guard<std::mutex> lock(chain_mutex_);
  info_.decoder = chain_.decoder;
  info_.route = describe_route(chain_, caps, options_.gpu);
  gint numerator = 0;
  gint denominator = 1;
  gst_structure_get_fraction(gst_caps_get_structure(caps, 0), "framerate", &numerator, &denominator);
  info_.fps = static_cast<double>(numerator) / denominator;
  gint64 duration = 0;
  gst_element_query_duration(sink_.get(), GST_FORMAT_TIME, &duration);
  // A URL may name a file, which has a length, or one picture.
  const bool finite = duration > 0 || codec_.rfind("image/", 0) == 0;
  if (sources::scheme_of(settings_.uri).rfind("http", 0) == 0 && finite && !demuxing_.multipart())
    info_.live = false;
  if (!info_.live && duration > 0)
    info_.total = std::llround(static_cast<double>(duration) / GST_SECOND * info_.fps);
}

void Session::place_in_time(GstSample* sample, sources::Capture& capture) {
  const std::optional<sources::Milliseconds> running =
      running_time(gst_sample_get_segment(sample), GST_BUFFER_PTS(gst_sample_get_buffer(sample)));
  const double expected_ms = previous_ms_ ? *previous_ms_ + 1000 / (info_.fps > 0 ? info_.fps : 25) : 0;
  capture.pts_ms = running      ? clock_.pts_ms(*running) + shift_ms_
                   : info_.live ? clock_.pts_ms_now()
                                : expected_ms;
  capture.captured = sources::SteadyClock::now();
  // Packets come in decoding order, so theirs may step back.
  const double back_ms = options_.decode ? previous_ms_.value_or(capture.pts_ms) - capture.pts_ms : 0;
  if (info_.live && back_ms > kMaxStepBackMs)
    fail({fmt::format("time ran backwards by {:.1f} s", back_ms / 1000)});
  if (!info_.live && previous_ms_ && back_ms >= 0) {  // As where recordings were joined end to end.
    if (back_ms > kMaxStepBackMs) shift_ms_ += expected_ms - capture.pts_ms;
    capture.pts_ms = expected_ms;
  }
  previous_ms_ = capture.pts_ms;

  const std::optional<sources::SteadyClock::time_point> captured = clock_.capture_time(capture.pts_ms);
  if (!info_.live || !running || !captured) return;
  if (capture.captured - *captured > kMaxSkew) fail({"decoding has fallen more than 10 s behind the camera"});
  if (*captured - capture.captured > kMaxSkew) fail({"time jumped ahead"});
  capture.captured = std::min(capture.captured, *captured);
}

bool Session::rewind() {
  if (!demuxing_.indexed() ||
      gst_element_seek_simple(sink_.get(), GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH, 0) == FALSE)
    return false;
  previous_ms_.reset();
  shift_ms_ = 0;
  ended_ = false;
  return true;
}

}  // namespace saccade::gst
