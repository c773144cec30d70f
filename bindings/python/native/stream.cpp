// The frames of a video or a camera, for `Detector.stream`. Like this folder's other functions, these are the
// package's own and no part of the C interface: _native.py declares them.
#include "base/log.h"
#include "base/steady_condition.h"
#include "pipelines/batching/worker.h"
#include "pipelines/sources/source_thread.h"
#include "runtime/api/c/handles.h"

namespace saccade::python {
namespace {

/// Decodes on a thread of its own. A file waits for its reader, and a camera keeps only its newest frame.
class Stream : public c_api::Object {
 public:
  static constexpr const char* kName = "stream";

  struct Item {
    sources::Capture capture;
    std::int64_t index = 0;
  };

  Stream(const std::string& source, int gpu) : name_(sources::redact(source)) {
    sources::CameraSettings settings;
    settings.name = name_;
    settings.uri = source;
    settings.awaited = false;
    sources::check_source(settings);
    sources::SourceOptions options;
    options.gpu = gpu;
    options.timeline = std::make_shared<sources::Timeline>();
    sources::SourceThread::Events events;
    events.on_capture = [this](sources::Capture&& capture, const sources::SourceInfo& info, bool first) {
      if (first && !capture.still) log::info("{}: decoder {}, frames in {}", name_, info.decoder, info.route);
      add(std::move(capture), info.live);
    };
    events.on_failure = [this](const std::string& cause, bool live, bool bad_input) {
      fail(sources::with_name(name_, cause), live, bad_input);
    };
    events.on_end = [this] { end(); };
    thread_.emplace(settings, options, std::move(events));
  }

  ~Stream() override {
    thread_->stop();
    end();
    std::unique_lock<std::mutex> lock(mutex_);
    queue_.clear();  // A decoder may wait for its buffers before it closes.
    lock.unlock();
    thread_.reset();
  }

  const std::string& name() const { return name_; }

  /// Empty where none has come in `kReadTimeout`, or with `ended` set. A failure is thrown at the end, so a
  /// folder with one bad file gives all the others first.
  std::optional<Item> next(int& ended) {
    std::unique_lock<std::mutex> lock(mutex_);
    changed_.wait_for(lock, sources::kReadTimeout, [&] { return !queue_.empty() || ended_; });
    ended = queue_.empty() && ended_ ? 1 : 0;
    if (ended != 0 && failure_) std::rethrow_exception(failure_);
    if (queue_.empty()) return std::nullopt;
    Item item = std::move(queue_.front());
    queue_.pop_front();
    changed_.notify_all();
    return item;
  }

 private:
  static constexpr std::size_t kReadAhead = 3;

  void add(sources::Capture&& capture, bool live) {
    std::unique_lock<std::mutex> lock(mutex_);
    if (live) queue_.clear();
    changed_.wait(lock, [&] { return queue_.size() < kReadAhead || ended_; });
    if (ended_) return;
    queue_.push_back({std::move(capture), count_++});
    outage_.clear();
    changed_.notify_all();
  }

  void fail(const std::string& cause, bool live, bool bad_input) {
    std::unique_lock<std::mutex> lock(mutex_);
    const bool reconnects = live && count_ > 0;
    if (reconnects || failure_) {
      const bool news = std::exchange(outage_, cause) != cause && !ended_;
      lock.unlock();  // The log may wait for Python.
      if (news) log::warn("{}{}", cause, reconnects ? "; reconnecting" : "");
      return;
    }
    failure_ = bad_input ? std::make_exception_ptr(InputError(cause)) : std::make_exception_ptr(Error(cause));
    ended_ |= live;
    changed_.notify_all();
  }

  void end() {
    const std::lock_guard<std::mutex> lock(mutex_);
    ended_ = true;
    changed_.notify_all();
  }

  const std::string name_;
  std::mutex mutex_;
  SteadyCondition changed_;
  std::deque<Item> queue_;
  std::int64_t count_ = 0;
  bool ended_ = false;
  std::exception_ptr failure_;
  std::string outage_;
  std::optional<sources::SourceThread> thread_;
};

}  // namespace

struct StreamStep {
  saccade_frame* frame;  ///< Null where there is none yet, or no more.
  const char* source;    ///< It lasts until this thread's next step.
  std::int64_t index;
  double pts_ms;
  int width, height;
  int ended;
};

extern "C" {

saccade_status saccade_python_stream_open(const saccade_detector* detector, const char* source,
                                          void** stream) {
  return c_api::guarded([&] {
    c_api::give_handle(stream, "stream", [&] {
      const int gpu = batching::gpu_of(c_api::object_of<c_api::DetectorObject>(detector)->engine);
      return std::make_shared<Stream>(c_api::text_of(source, "source"), gpu);
    });
  });
}

saccade_status saccade_python_stream_next(void* stream, StreamStep* step) {
  return c_api::guarded([&] {
    *step = {};
    const auto object = c_api::object_of<Stream>(stream);
    std::optional<Stream::Item> item = object->next(step->ended);
    if (!item) return;
    sources::Capture& capture = item->capture;
    const bool local = !capture.file.empty();
    thread_local std::string source;
    source = local ? capture.file : object->name();
    step->source = source.c_str();
    step->index = local ? capture.file_index : item->index;
    step->pts_ms = local ? capture.file_pts_ms : capture.pts_ms;
    step->width = capture.frame.upright_width();
    step->height = capture.frame.upright_height();
    c_api::give_handle(&step->frame, "frame", [&] {
      const float aspect =
          capture.frame.rotation % 180 == 0 ? capture.pixel_aspect : 1 / capture.pixel_aspect;
      auto frame = std::make_shared<c_api::FrameObject>(std::move(capture.frame));
      frame->input.slot.region.pixel_aspect = aspect;
      frame->input.from_stream = !capture.still;
      return frame;
    });
  });
}

}  // extern "C"
}  // namespace saccade::python
