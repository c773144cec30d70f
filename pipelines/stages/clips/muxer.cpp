
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include <cmath>

#include <deque>
#include <optional>

#include "pipelines/stages/clips/fed_pipeline.h"
#include "pipelines/stages/clips/media.h"
#include "saccade/error.h"

namespace saccade::clips {
namespace {

constexpr std::size_t kBacklogBytes = std::size_t{1} << 20;
/// Enough to see past a run of B-frames. The last `kReordering` times in view may yet be overtaken.
constexpr std::size_t kLookahead = 5;
constexpr std::size_t kReordering = 2;

struct Codec {
  const char* type;
  const char* elements;
};

constexpr Codec kCodecs[] = {
    {"video/x-h264,", "h264parse ! mp4mux"},
    {"video/x-h265,", "h265parse ! mp4mux"},
    {"video/mpeg, mpegversion=(int)4", "mpeg4videoparse ! mp4mux"},
    {"image/jpeg,", "image/jpeg ! qtmux"},
};

const char* elements_for(const std::string& caps) {
  // A multipart stream over HTTP does not give its pictures' size, which the muxer needs.
  if (caps.rfind("image/jpeg", 0) == 0 && caps.find("width=") == std::string::npos)
    return gst::has_element("jpegparse") ? "jpegparse ! qtmux" : nullptr;
  for (const Codec& codec : kCodecs)
    if (caps.rfind(codec.type, 0) == 0) return codec.elements;
  return nullptr;
}

struct SyncedFile {
  ~SyncedFile() { fdatasync(file.get()); }
  const Descriptor file;
};

/// RTP carries no decoding times, and MP4 needs them. So they are made here for every source alike: they are
/// the presentation times in order, and pictures are shown late by as much as the stream reorders them.
class Mp4Muxer : public Muxer {
 public:
  // fdsink has no buffer of its own, so each fragment reaches the kernel as soon as it is made.
  Mp4Muxer(Descriptor file, const std::string& caps)
      : file_{std::move(file)},
        pipeline_(caps,
                  fmt::format("{} fragment-duration=1000 trak-timescale=90000 ! fdsink sync=false fd={}",
                              elements_for(caps), file_.file.get())) {}

  void write(const Packet& packet) override {
    held_.push_back(packet);
    times_.insert(std::upper_bound(times_.begin(), times_.end(), packet.pts_ms), packet.pts_ms);
    if (held_.size() > kLookahead) send();
  }

  void finish() override {
    while (!held_.empty()) send();
    pipeline_.drain();
  }

 private:
  void send() {
    for (std::size_t i = 0; i + kReordering < held_.size(); ++i)
      delay_ms_ = std::max(delay_ms_, times_[i] - held_[i].pts_ms);
    if (!origin_ms_) origin_ms_ = times_.front();
    if (times_.size() > 1) duration_ms_ = std::max(times_[1] - times_[0], 1.0);
    dts_ms_ = std::max(times_.front() - *origin_ms_, dts_ms_ + 1);

    const Packet& packet = held_.front();
    // A parser strips a time that repeats, and then the muxer fails.
    const double pts_ms = std::max(dts_ms_, packet.pts_ms + delay_ms_ - *origin_ms_);
    pts_ms_ = std::abs(pts_ms - pts_ms_) < 0.1 ? pts_ms + 0.5 : pts_ms;
    GstBuffer* buffer = wrap(packet.data, packet.size, packet.owner);
    GST_BUFFER_DTS(buffer) = nanoseconds(dts_ms_);
    GST_BUFFER_PTS(buffer) = nanoseconds(pts_ms_);
    GST_BUFFER_DURATION(buffer) = nanoseconds(duration_ms_);
    if (!packet.keyframe) GST_BUFFER_FLAG_SET(buffer, GST_BUFFER_FLAG_DELTA_UNIT);
    held_.pop_front();
    times_.pop_front();
    pipeline_.push(buffer);
    pipeline_.wait_for_backlog(kBacklogBytes);
  }

  SyncedFile file_;
  FedPipeline pipeline_;
  std::deque<Packet> held_;
  std::deque<double> times_;  ///< As many presentation times, in rising order.
  std::optional<double> origin_ms_;
  double dts_ms_ = -1, pts_ms_ = -1;  ///< Of the last one sent.
  double delay_ms_ = 0;
  double duration_ms_ = 40;
};

}  // namespace

bool can_mux(const std::string& caps) { return elements_for(caps) != nullptr; }

std::unique_ptr<Muxer> open_muxer(Descriptor file, const Packet& first) {
  return std::make_unique<Mp4Muxer>(std::move(file), *first.caps);
}

}  // namespace saccade::clips
