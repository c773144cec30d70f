// Which packets go in which clip, over spans too long to play; and a disk that does not answer.
#include <list>
#include <map>

#include "base/files.h"
#include "pipelines/stages/clips/recorder.h"
#include "runtime/image/image.h"
#include "tests/support/support.h"

namespace saccade {
namespace {

/// An MJPEG camera at one frame a second, whose packets end in their numbers.
class RecordedCamera {
 public:
  RecordedCamera(std::chrono::seconds before, std::chrono::seconds after) {
    writer.set_store(std::make_shared<clips::ClipStore>(folder.path(), "pole7", 1'000'000'000));
    recorder_.configure({"", before, after, 0, {rules::EventType::cross}}, false);
  }

  /// Returns the clip that the event names.
  std::string next_second(bool event) {
    FrameResult frame;
    frame.pts_ms = 1000.0 * second_;
    frame.width = frame.height = 16;
    frame.frame = to_frame(Image(16, 16));
    const auto bytes = std::make_shared<std::string>(encode_jpeg(frame.frame) + mark(second_++));
    recorder_.on_packet({reinterpret_cast<const std::uint8_t*>(bytes->data()), bytes->size(), bytes, caps_,
                         frame.pts_ms, frame.pts_ms, true});
    std::vector<rules::Event> events(event ? 1 : 0,
                                     rules::Event{rules::EventType::cross, "gate", {}, frame.pts_ms});
    recorder_.on_frame(frame, {}, events);
    return event ? events[0].clip : "";
  }

  static std::string mark(int second) { return "<second " + std::to_string(second) + ">"; }

  const test::Scratch folder;
  health::Ledger ledger;
  clips::ClipWriter writer{ledger};

 private:
  clips::Recorder recorder_{"gate", writer};
  const std::shared_ptr<const std::string> caps_ =
      std::make_shared<std::string>("image/jpeg, width=(int)16, height=(int)16, framerate=(fraction)1/1");
  int second_ = 0;
};

TEST_CASE("each event has its whole span, across the change from one clip to the next" *
          doctest::skip(!clips::can_mux("image/jpeg, width=1"))) {
  RecordedCamera camera(std::chrono::seconds(2), std::chrono::seconds(10));
  std::map<int, std::string> clips;
  for (int second = 0; second < 360; ++second)
    if (const std::string clip = camera.next_second(second % 4 == 3 && second < 340); !clip.empty())
      clips[second] = clip;
  REQUIRE(camera.writer.drain());
  CHECK(clips.size() == 85);
  CHECK(clips.begin()->second != clips.rbegin()->second);
  for (const auto& event : clips) {
    const std::string video = read_file(camera.folder.path(event.second));
    CHECK(test::contains(video, RecordedCamera::mark(event.first - 2)));
    CHECK(test::contains(video, RecordedCamera::mark(event.first + 10)));
  }
  CHECK(camera.ledger.accounts().at(0).delivered == 2);
}

TEST_CASE("clips that are not being written share one bound, and what passes it is an alarm") {
  const test::Scratch folder;
  health::Ledger ledger;
  const clips::Destination destination{std::make_shared<clips::ClipStore>(folder.path(), "pole7", 1),
                                       ledger.open("clips"), ledger.open("snapshots")};
  clips::Backlog backlog;
  std::list<clips::Clip> stuck;
  for (int i = 0; i < 8; ++i) {
    destination.videos->accept();
    stuck.emplace_back(destination, "stem", true, std::nullopt, backlog, ledger.alarms());
  }
  for (int i = 0; i < 100; ++i)
    for (clips::Clip& clip : stuck) clip.push({nullptr, 1 << 20});
  CHECK(backlog.queued == clips::Backlog::kLimit);
  CHECK(destination.videos->status().dropped.at("queue_full") == 8);
  CHECK(ledger.alarms().all().at(static_cast<int>(health::Alarm::data_lost)).active);

  CHECK_FALSE(stuck.front().stalled());
  destination.videos->accept();
  clips::Clip unopened(destination, "stem", true, std::nullopt, backlog, ledger.alarms());
  CHECK_FALSE(unopened.await_opening(std::chrono::seconds(0)));
  CHECK(unopened.stalled());
  CHECK(destination.videos->status().waiting() == 0);
}

TEST_CASE("what is still waiting when an account closes is a loss") {
  health::Ledger ledger;
  std::shared_ptr<health::Account> account = ledger.open("forgetful");
  account->accept(5);
  account->deliver(2);
  account->hand_over(1);
  CHECK(ledger.losses().empty());
  account.reset();
  CHECK(ledger.losses().at(health::Loss::closed) == 2);
}

}  // namespace
}  // namespace saccade
