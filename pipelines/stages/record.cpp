// The stage `record`: clips and snapshots of events, where there is an output of type clips.
#include <atomic>
#include <utility>

#include "pipelines/stages/clips/recorder.h"
#include "pipelines/stages/stage.h"

namespace saccade::stages {
namespace {

class RecordStage final : public Stage {
 public:
  RecordStage(const std::string& camera, const Resources& resources)
      : camera_(camera), recorder_(camera, resources.clips), silence_(resources.ledger.alarms()) {}

  void configure(const clips::ClipSettings& settings, bool own_stream) {
    if (!std::exchange(own_stream_, own_stream)) last_packet_ = Clock::now();
    recorder_.configure(settings, own_stream);
  }

  void process(Observation& observation) override {
    streaming_ = true;
    recorder_.on_frame(observation.frame, observation.tracked.ids, observation.events);
  }

  void on_packet(const Packet& packet) override {
    last_packet_ = Clock::now();
    recorder_.on_packet(packet);
  }

  void finish(std::vector<rules::Event>& events) override {
    streaming_ = false;
    recorder_.finish(events);
  }

  void tick() override {
    if (own_stream_ && streaming_ && !has_video())
      silence_.raise(health::Alarm::record_stream_down, "camera " + camera_ + ": record_uri gives no video");
    else
      silence_.clear();
  }

  void describe(CameraView& view) const override {
    view.scaled_copies += recorder_.snapshots();
    if (own_stream_) view.record_stream_up = has_video();
  }

 private:
  using Clock = std::chrono::steady_clock;

  bool has_video() const { return Clock::now() - last_packet_.load() < std::chrono::seconds(5); }

  const std::string camera_;
  clips::Recorder recorder_;
  health::Fault silence_;
  bool own_stream_ = false, streaming_ = false;
  std::atomic<Clock::time_point> last_packet_{Clock::now()};
};

}  // namespace

Recipe read_record(config::SettingMap&, CameraContext& camera) {
  using rules::EventType;
  if (!camera.clips) return {};
  clips::ClipSettings settings = *camera.clips;
  if (settings.events.empty())
    settings.events = camera.has_zones_or_lines
                          ? std::vector{EventType::enter, EventType::dwell, EventType::cross}
                          : std::vector{EventType::appear};
  return recipe_for<RecordStage>(settings, !camera.source.record_uri.empty());
}

}  // namespace saccade::stages
