#include "pipelines/sources/gst/decode_pipeline.h"

#include <gst/video/video.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <thread>
#include <utility>

#include "base/log.h"
#include "base/url.h"
#include "pipelines/sources/common/driver_call.h"
#include "pipelines/sources/common/uri.h"
#include "saccade/error.h"

namespace saccade::gst {
namespace {

/// So many bad pictures in a row mean that the stream will not mend by itself.
constexpr int kMaxDamaged = 50;
constexpr double kMaxStepBackMs = 1000;
constexpr std::chrono::seconds kMaxFileSilence(60);
constexpr std::chrono::seconds kStopPatience(2);

GQuark domain_of(GstMessage* message) {
  GError* raw = nullptr;
  (GST_MESSAGE_TYPE(message) == GST_MESSAGE_ERROR ? gst_message_parse_error : gst_message_parse_warning)(
      message, &raw, nullptr);
  return Ref<GError>(raw)->domain;
}

bool is_login_refusal(GstMessage* message) {
  GError* raw = nullptr;
  gst_message_parse_error(message, &raw, nullptr);
  const char* kind =
      GST_IS_ELEMENT(message->src)
          ? gst_element_class_get_metadata(GST_ELEMENT_GET_CLASS(message->src), GST_ELEMENT_METADATA_KLASS)
          : nullptr;
  return g_error_matches(Ref<GError>(raw).get(), GST_RESOURCE_ERROR, GST_RESOURCE_ERROR_NOT_AUTHORIZED) !=
             FALSE &&
         kind != nullptr && std::strstr(kind, "Network") != nullptr;
}

std::string describe_route(const Chain& chain, const GstCaps* caps, int gpu) {
  if (chain.in_place)
    return has_feature(caps, kNvmmFeature) ? "NVMM, read in place" : "CUDA memory, read in place";
  if (!chain.downloaded) return sources::host_route(gpu);
  return gpu < 0 ? "host memory, copied there from the GPU"
                 : "host memory, copied there from the GPU and back";
}

}  // namespace

std::shared_ptr<DecodePipeline> DecodePipeline::open(const sources::CameraSettings& settings,
                                                     const sources::SourceOptions& options, Attempt attempt) {
  std::shared_ptr<DecodePipeline> pipeline(new DecodePipeline(settings, options, attempt), stop_and_delete);
  pipeline->start();
  return pipeline;
}

void DecodePipeline::close(std::shared_ptr<DecodePipeline> pipeline) {
  if (!pipeline) return;
  pipeline->tap_.mute();
  const std::future<void> stopped = pipeline->stopped_.get_future();
  pipeline.reset();
  stopped.wait_for(kStopPatience);
}

DecodePipeline::DecodePipeline(const sources::CameraSettings& settings, const sources::SourceOptions& options,
                               Attempt attempt)
    : settings_(settings),
      options_(options),
      attempt_(attempt),
      request_{attempt.route, options.gpu, sources::expect_live(settings), options.decode,
               options.only_route.has_value()},
      head_(make_head(settings, attempt.any_rate)),
      keep_alive_(head_.source, settings),
      importer_(options.gpu),
      sink_([this] { importer_.unregister_buffers(); }),
      clock_(head_.pipeline.get(), options.timeline),
      tap_(clock_, options.on_packet),
      demuxing_(head_.demuxer.get(), {[this](GstPad* pad, const GstCaps* caps) { link(pad, caps); },
                                      [this] {
                                        report({"it holds no video", true});
                                      }}) {
  info_.live = request_.live;
}

void DecodePipeline::stop_and_delete(DecodePipeline* pipeline) {
  auto* call = new sources::DriverCall(pipeline->settings_.name, sources::DriverCall::Kind::stop);
  const auto finish = [pipeline, call] {
    std::promise<void> stopped = std::move(pipeline->stopped_);
    pipeline->stop();
    delete pipeline;
    delete call;
    stopped.set_value();
  };
  try {
    std::thread(finish).detach();
  } catch (const std::system_error&) {  // No thread can be had.
    finish();
  }
}

void DecodePipeline::stop() {
  std::unique_lock<std::mutex> lock(chain_mutex_);
  closing_ = true;
  lock.unlock();
  importer_.unregister_buffers();
  sink_.stop();
  gst_element_set_state(head_.pipeline.get(), GST_STATE_NULL);
}

void DecodePipeline::start() {
  GstElement* pipeline = head_.pipeline.get();
  gst_bin_add(GST_BIN(pipeline), sink_.element());
  // Nothing stays on the bus, so a pipeline that runs for months piles nothing up there.
  const auto listen = [](GstBus*, GstMessage* message, gpointer self) {
    static_cast<DecodePipeline*>(self)->hear(message);
    gst_message_unref(message);
    return GST_BUS_DROP;
  };
  gst_bus_set_sync_handler(Ref<GstBus>(gst_element_get_bus(pipeline)).get(), listen, this, nullptr);
  const auto count = [](GstPad*, GstPadProbeInfo*, gpointer self) {
    ++static_cast<DecodePipeline*>(self)->signs_of_life_;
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

void DecodePipeline::link(GstPad* pad, const GstCaps* caps) try {
  const std::lock_guard<std::mutex> lock(chain_mutex_);
  if (closing_) return;
  if (chain_.elements.empty()) add_chain(caps);
  const Ref<GstPad> first(gst_element_get_static_pad(chain_.elements.front().get(), "sink"));
  // A pad whose caps are being corrected still offers the wrong ones.
  const bool corrected = type_of(Ref<GstCaps>(gst_pad_query_caps(pad, nullptr)).get()) != type_of(caps);
  const GstPadLinkCheck checks = corrected ? GST_PAD_LINK_CHECK_HIERARCHY : GST_PAD_LINK_CHECK_DEFAULT;
  // Of several video streams, the first is taken.
  if (gst_pad_is_linked(first.get()) == FALSE &&
      gst_pad_link_full(pad, first.get(), checks) != GST_PAD_LINK_OK)
    throw Error("decoder " + chain_.decoder + " does not take this " + codec_);
} catch (const std::exception& error) {
  report({error.what()});
}

void DecodePipeline::add_chain(const GstCaps* caps) {
  codec_ = type_of(caps);
  chain_ = make_chain(caps, request_);
  if (chain_.tap != nullptr) tap_.attach(chain_.tap);
  GstElement* next = sink_.element();
  for (auto step = chain_.elements.rbegin(); step != chain_.elements.rend(); next = (step++)->get()) {
    GstElement* element = step->get();
    gst_bin_add(GST_BIN(head_.pipeline.get()), element);
    if (gst_element_link(element, next) == FALSE || gst_element_sync_state_with_parent(element) == FALSE)
      throw Error(fmt::format("{} did not start", GST_OBJECT_NAME(gst_element_get_factory(element))));
  }
}

void DecodePipeline::hear(GstMessage* message) {
  if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_PROGRESS) ++signs_of_life_;
  if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_WARNING && domain_of(message) == GST_STREAM_ERROR &&
      GST_IS_VIDEO_DECODER(message->src))
    ++damaged_;
  if (GST_MESSAGE_TYPE(message) != GST_MESSAGE_ERROR) return;
  if (is_login_refusal(message))
    report({"Unauthorized: the camera refuses the user name or the password", true, true});
  // Some releases of souphttpsrc say no more of a refused connection than "internal data stream error".
  if (domain_of(message) == GST_STREAM_ERROR &&
      std::strcmp(G_OBJECT_TYPE_NAME(message->src), "GstSoupHTTPSrc") == 0 && tap_.packets() == 0)
    report({"the connection failed", true});
  const std::string cause = describe_error(message);
  // Nor does rtspsrc say more than "generic error".
  if (cause.find("Failed to connect. (Generic error)") != std::string::npos)
    report({"the connection failed: check the camera's address and port, and that it is on", true});
  report({cause, domain_of(message) == GST_RESOURCE_ERROR && !GST_IS_VIDEO_DECODER(message->src)});
}

void DecodePipeline::report(Failure failure) {
  const std::lock_guard<std::mutex> lock(failure_mutex_);
  if (!failure_) failure_ = std::move(failure);
}

std::optional<sources::Capture> DecodePipeline::read() {
  if (ended_) return std::nullopt;
  const std::optional<Sample> sample = sink_.pull();
  pulled_ |= sample.has_value();
  info_.packets = tap_.packets();
  info_.signs_of_life = signs_of_life_;
  if (info_.live && damaged_ >= kMaxDamaged) fail({"the data is corrupt"});
  if (sample) {
    empty_reads_ = 0;
    keep_alive_.poll();
    return capture(*sample);
  }
  // An error is posted before the end that it causes.
  const bool at_end = sink_.at_end();
  check();
  if (at_end && frames_ == 0) fail({info_.live ? "the stream ended" : "it holds no whole frame", info_.live});
  ended_ = at_end;
  return std::nullopt;
}

void DecodePipeline::check() {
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

void DecodePipeline::fail(const Failure& failure) {
  ended_ = true;
  if (failure.login_refused) throw sources::LoginRefused(failure.cause);
  if (!pulled_ && sources::kind_of(settings_) == sources::SourceKind::csi) {
    // Argus only ends its stream, whatever the cause, and tells its modes to nobody.
    if (!attempt_.any_rate) throw Retry{{attempt_.route, true}, failure.cause};
    throw Error(
        "Argus gives no picture: check that the sensor is connected, that nothing else is using it, and that "
        "nvargus-daemon is running");
  }
  if (frames_ == 0 && !failure.upstream && !options_.only_route) {
    const std::lock_guard<std::mutex> lock(chain_mutex_);
    if (chain_.in_place) throw Retry{{Route::copy, attempt_.any_rate}, failure.cause};
    if (chain_.hardware) throw Retry{{Route::software}, failure.cause};
  }
  if (sources::kind_of(settings_) != sources::SourceKind::files) throw Error(failure.cause);
  throw InputError(fmt::format(
      "{}: cannot read it as {}: {}", sources::path_of(settings_.uri),
      frames_ == 0 ? "an image or a video" : fmt::format("video past frame {}", frames_), failure.cause));
}

sources::Capture DecodePipeline::capture(const Sample& sample) {
  if (frames_ == 0) describe(sample.caps.get());
  const bool corrupt = GST_BUFFER_FLAG_IS_SET(sample.buffer.get(), GST_BUFFER_FLAG_CORRUPTED);
  if ((corrupt ? ++damaged_ : damaged_.exchange(0)) > 0 && !std::exchange(warned_, true))
    log::warn("{}: the video is damaged near frame {}", settings_.name, frames_);
  sources::Capture capture;
  place_in_time(sample, capture);
  try {
    if (options_.decode) capture.frame = importer_.to_frame(sample, shared_from_this());
  } catch (const Error& error) {
    fail({error.what()});
  }
  // Not every decoder marks its output. A Jetson's surface says for itself, and its converter goes by that.
  if (codec_ == "image/jpeg" && !chain_.jetson) {
    capture.frame.matrix = ColourMatrix::bt601;
    capture.frame.full_range = true;
  }
  capture.pixel_aspect = pixel_aspect_of(sample.caps.get());
  capture.frame.rotation = demuxing_.rotation();
  capture.copied = chain_.downloaded || (!chain_.in_place && options_.gpu >= 0);
  capture.pool_size = pool_size_of(sample.buffer.get());
  ++frames_;
  return capture;
}

void DecodePipeline::describe(const GstCaps* caps) {
  const std::lock_guard<std::mutex> lock(chain_mutex_);
  info_.decoder = chain_.decoder;
  info_.route = describe_route(chain_, caps, options_.gpu);
  info_.route_taken = chain_.in_place                        ? Route::in_place
                      : chain_.hardware || chain_.downloaded ? Route::copy
                                                             : Route::software;
  if (attempt_.any_rate)
    log::warn(
        "{}: the sensor did not give this size at {} frames a second, so it runs at its mode's own rate",
        settings_.name, sources::sensor_rate(settings_));
  gint numerator = 0;
  gint denominator = 1;
  gst_structure_get_fraction(gst_caps_get_structure(caps, 0), "framerate", &numerator, &denominator);
  info_.fps = static_cast<double>(numerator) / denominator;
  gint64 duration = 0;
  gst_element_query_duration(sink_.element(), GST_FORMAT_TIME, &duration);
  // A URL may name a file, which has a length, or one picture.
  const bool finite = duration > 0 || codec_.rfind("image/", 0) == 0;
  if (scheme_of(settings_.uri).rfind("http", 0) == 0 && finite && !demuxing_.multipart() &&
      !options_.known_live)
    info_.live = false;
  if (!info_.live && duration > 0)
    info_.total = std::llround(static_cast<double>(duration) / GST_SECOND * info_.fps);
}

void DecodePipeline::place_in_time(const Sample& sample, sources::Capture& capture) {
  const std::optional<sources::Milliseconds> running =
      running_time(&sample.segment, GST_BUFFER_PTS(sample.buffer.get()));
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

bool DecodePipeline::rewind() {
  // NVIDIA's own programs never ask a Jetson's decoder to go on once it has seen the end.
  if (chain_.jetson || !demuxing_.indexed() ||
      gst_element_seek_simple(sink_.element(), GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH, 0) == FALSE)
    return false;
  previous_ms_.reset();
  shift_ms_ = 0;
  ended_ = false;
  return true;
}

}  // namespace saccade::gst
