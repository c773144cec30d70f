#include <cmath>
#include <nlohmann/json.hpp>

#include "base/files.h"
#include "pipelines/core/result.h"
#include "pipelines/stages/chain.h"
#include "pipelines/stages/rules/counts.h"
#include "tests/support/support.h"

namespace saccade {
namespace {

using namespace std::chrono_literals;
using Words = std::vector<std::string>;

const rules::Polygon kMiddle = {{0.4, 0}, {0.6, 0}, {0.6, 1}, {0.4, 1}};
const rules::LineSettings kDownTheMiddle = {"door", {0.5, 0}, {0.5, 1}};

nlohmann::json json_of(const rules::Polygon& polygon) {
  nlohmann::json points = nlohmann::json::array();
  for (const rules::Point point : polygon) points.push_back({point.x, point.y});
  return points;
}

/// A camera at 10 frames a second whose detections are given, as one object's feet in a 1000x1000 picture.
class Scene {
 public:
  explicit Scene(const rules::RuleSettings& rules) { configure(rules); }

  void configure(const rules::RuleSettings& rules, nlohmann::json keys = nlohmann::json::object()) {
    for (const rules::ZoneSettings& zone : rules.zones)
      keys["zones"][zone.name] = {{"polygon", json_of(zone.polygon)},
                                  {"classes", zone.classes},
                                  {"dwell", std::to_string(zone.dwell.count()) + "ms"},
                                  {"enter_after", std::to_string(zone.enter_after.count()) + "ms"}};
    for (const rules::LineSettings& line : rules.lines)
      keys["lines"][line.name] = {{"names", {{"left", line.left_name}, {"right", line.right_name}}},
                                  {"from", {line.from.x, line.from.y}},
                                  {"to", {line.to.x, line.to.y}},
                                  {"classes", line.classes}};
    Problems problems(scratch_.write("camera.yaml", keys.dump()));
    const YamlNode document = config::read_document(problems);
    config::SettingMap map(config::Setting(&document, problems));
    stages::CameraContext camera;
    chain_.configure(stages::read_stages(map, camera), 0);
    problems.throw_if_any();
  }

  Scene& mask(const rules::Polygon& polygon, const std::string& label) {
    nlohmann::json keys;
    keys["masks"][0] = {{"polygon", json_of(polygon)}, {"classes", label}};
    configure({}, keys);
    return *this;
  }

  Scene& show(const Detections& boxes) {
    FrameResult frame;
    frame.pts_ms = 100.0 * frames_;
    frame.time += 100ms * frames_++;
    frame.width = frame.height = static_cast<int>(1000 * zoom);
    frame.labels = labels;
    frame.detections = boxes;
    chain_.process(frame, 0.5F, [this](const stages::Observation& seen) {
      events_.insert(events_.end(), seen.events.begin(), seen.events.end());
      reported = seen.frame.detections.size();
    });
    return *this;
  }

  Scene& at(float x, float y = 500, int class_id = 0) {
    return show({{class_id, 0.9F, (x - 50) * zoom, (y - 200) * zoom, (x + 50) * zoom, y * zoom}});
  }

  /// In steps of 10, up to and not including `to`.
  Scene& walk(int from, int to, float y = 500, int class_id = 0) {
    for (int x = from; x != to; x += from < to ? 10 : -10) at(static_cast<float>(x), y, class_id);
    return *this;
  }

  Scene& stay(int frames, const Detections& boxes) {
    for (int i = 0; i < frames; ++i) show(boxes);
    return *this;
  }

  Scene& sway(float x) {
    for (int i = 0; i < 60; ++i) at(x + 25 * std::sin(0.7F * static_cast<float>(i)));
    return *this;
  }

  /// Ends the scene. Each is "TYPE [DETAIL] @FRAME".
  Words story(const std::vector<rules::EventType>& types) {
    for (rules::Event& event : chain_.finish()) events_.push_back(event);
    Words words;
    for (const rules::Event& event : events_) {
      if (std::count(types.begin(), types.end(), event.type) == 0) continue;
      std::string& word = words.emplace_back(rules::name_of(event.type));
      if (event.type == rules::EventType::cross) word += std::string(" ") + rules::name_of(event.direction);
      if (!event.direction_name.empty()) word += " " + event.direction_name;
      if (event.type == rules::EventType::occupancy) word += " " + std::to_string(event.count);
      if (event.duration > 0ms) word += " " + std::to_string(event.duration.count()) + "ms";
      word += " @" + std::to_string(event.time.time_since_epoch() / 100ms);
    }
    return words;
  }

  Words crossings() { return story({rules::EventType::cross}); }
  Words visits() {
    return story({rules::EventType::enter, rules::EventType::dwell, rules::EventType::leave});
  }

  float zoom = 1;
  std::size_t reported = 0;
  std::shared_ptr<const Words> labels = std::make_shared<Words>(Words{"person", "dog"});

 private:
  const test::Scratch scratch_;
  health::Ledger ledger_;
  rules::Counts counts_{scratch_.path("counts.json"), ledger_.alarms()};
  clips::ClipWriter clips_{ledger_};
  rules::ParkedObjects parked_{scratch_.path("parked.json"), ledger_.alarms()};
  stages::Chain chain_{"gate", {ledger_, counts_, parked_, clips_}};
  std::vector<rules::Event> events_;
  int frames_ = 0;
};

TEST_CASE("an event and a frame's line give a detection the same numbers") {
  rules::Event event;
  event.detection = {0, 0.87654F, 1.234F, 2.346F, 30.456F, 40.567F};
  nlohmann::ordered_json fields;
  rules::add_fields(event, fields);
  FrameResult frame;
  frame.detections = {event.detection};
  frame.labels = std::make_shared<const Words>(Words{"person"});
  const std::string numbers = R"("score":0.8765,"box":[1.23,2.35,30.46,40.57])";
  CHECK(fields.dump().find(numbers) != std::string::npos);
  CHECK(json_line("gate", frame).find(numbers) != std::string::npos);
}

TEST_CASE("a crossing has the side that it goes to, and the time of its first frame there") {
  // Looking down the picture, its right half is on the left.
  CHECK(Scene({{}, {kDownTheMiddle}}).walk(405, 605).walk(605, 405).crossings() ==
        Words{"cross left @10", "cross right @31"});
}

TEST_CASE("an object that jitters on a line counts once") {
  CHECK(Scene({{}, {kDownTheMiddle}}).walk(405, 505).sway(501).walk(505, 605).crossings() ==
        Words{"cross left @10"});
  CHECK(Scene({{}, {kDownTheMiddle}}).walk(405, 505).sway(501).crossings() == Words{"cross left @10"});
}

TEST_CASE("a box that jumps over a line for one frame has not crossed") {
  CHECK(Scene({{}, {kDownTheMiddle}}).walk(405, 475).at(510).walk(465, 405).crossings().empty());
}

TEST_CASE("a crossing counts before the track is confirmed, and on its last frame") {
  CHECK(Scene({{}, {kDownTheMiddle}}).at(480).at(505).at(530).crossings() == Words{"cross left @1"});
  CHECK(Scene({{}, {kDownTheMiddle}}).walk(405, 515).crossings() == Words{"cross left @10"});
}

TEST_CASE("a line's sides may have names") {
  const rules::LineSettings door = {"door", {0.5, 0}, {0.5, 1}, {}, "in", "out"};
  CHECK(Scene({{}, {door}}).walk(405, 605).walk(605, 405).crossings() ==
        Words{"cross left in @10", "cross right out @31"});
}

TEST_CASE("someone whose feet are hidden, or come into view, has not crossed") {
  const rules::LineSettings across = {"across", {0, 0.5}, {1, 0.5}};
  const auto down_to = [](float bottom) { return Detections{{0, 0.9F, 450, 200, 550, bottom}}; };
  // Too briefly to be parked, and for long enough.
  for (const int frames : {15, 60}) {
    CHECK(Scene({{}, {across}})
              .stay(frames, down_to(580))
              .stay(15, down_to(440))
              .stay(15, down_to(580))
              .crossings()
              .empty());
    CHECK(Scene({{}, {across}}).stay(frames, down_to(440)).stay(30, down_to(580)).crossings().empty());
    Scene slowly({{}, {across}});
    slowly.stay(frames, down_to(580));
    for (int bottom = 580; bottom > 420; bottom -= 20) slowly.show(down_to(static_cast<float>(bottom)));
    CHECK(slowly.stay(10, down_to(420)).crossings().empty());
  }
}

TEST_CASE("someone who walks away or comes nearer crosses, though only his feet move down the picture") {
  const rules::LineSettings across = {"across", {0, 0.5}, {1, 0.5}};
  Scene scene({{}, {across}});
  const auto at_height = [&](int pixels) {
    const auto height = static_cast<float>(pixels);
    scene.show({{0, 0.9F, 500 - height / 6, 200, 500 + height / 6, 200 + height}});
  };
  for (int height = 402; height > 200; height -= 5) at_height(height);
  for (int height = 202; height < 400; height += 5) at_height(height);
  CHECK(scene.crossings() == Words{"cross left @21", "cross right @61"});
}

TEST_CASE("an object that is found on a line crosses only if it stood there") {
  CHECK(Scene({{}, {kDownTheMiddle}}).walk(505, 605).crossings().empty());
  Scene scene({{}, {kDownTheMiddle}});
  for (int i = 0; i < 25; ++i) scene.at(505);
  CHECK(scene.walk(505, 605).crossings() == Words{"cross left @29"});
}

TEST_CASE("enter_after ignores those who only brush a zone") {
  CHECK(Scene({{{"yard", kMiddle, {}, 0ms, 2500ms}}}).walk(305, 705).visits().empty());
  CHECK(Scene({{{"yard", kMiddle, {}, 1500ms, 1000ms}}}).walk(305, 705).visits() ==
        Words{"enter @20", "dwell 1500ms @25", "leave 2000ms @30"});
}

TEST_CASE("one vehicle under two classes is one occupant") {
  const Detections both = {{0, 0.9F, 450, 300, 550, 500}, {1, 0.8F, 450, 360, 550, 500}};
  CHECK(Scene({{{"yard", kMiddle}}}).stay(20, both).story({rules::EventType::occupancy}) ==
        Words{"occupancy 1 @0", "occupancy 0 @19"});
}

TEST_CASE("going round the end of a line is no crossing") {
  const rules::LineSettings stub = {"stub", {0.5, 0}, {0.5, 0.45}};
  CHECK(Scene({{}, {stub}}).walk(405, 605, 500).crossings().empty());
  CHECK(Scene({{}, {stub}}).walk(405, 605, 400).crossings().size() == 1);
}

TEST_CASE("a zone gives enter, dwell and leave, with exact times") {
  CHECK(Scene({{{"yard", kMiddle, {}, 1500ms}}}).walk(305, 705).visits() ==
        Words{"enter @10", "dwell 1500ms @25", "leave 2000ms @30"});
  CHECK(Scene({{{"yard", kMiddle, {}, 2500ms}}}).walk(305, 705).visits() ==
        Words{"enter @10", "leave 2000ms @30"});
}

TEST_CASE("jitter on a zone's edge is one visit") {
  CHECK(Scene({{{"yard", kMiddle}}}).walk(305, 405).sway(401).walk(405, 705).visits() ==
        Words{"enter @10", "leave 8000ms @90"});
}

TEST_CASE("an object cut off by the bottom of the picture is in a zone that reaches it") {
  CHECK(Scene({{{"yard", kMiddle}}}).walk(305, 705, 1000).visits() == Words{"enter @10", "leave 2000ms @30"});
}

TEST_CASE("the notch of a concave zone is outside it") {
  const rules::Polygon cup = {{.2, .2}, {.4, .2}, {.4, .7}, {.6, .7}, {.6, .2}, {.8, .2}, {.8, .9}, {.2, .9}};
  CHECK(Scene({{{"cup", cup}}}).walk(105, 905).visits() ==
        Words{"enter @10", "leave 2000ms @30", "enter @50", "leave 2000ms @70"});
}

TEST_CASE("an object that vanishes in a zone leaves it when it was last seen") {
  Scene scene({{{"yard", kMiddle}}});
  scene.walk(305, 505);
  scene.stay(40, {});
  CHECK(scene.story({rules::EventType::appear, rules::EventType::occupancy, rules::EventType::disappear}) ==
        Words{"appear @0", "occupancy 1 @10", "occupancy 0 @19", "disappear 1900ms @19"});
}

TEST_CASE("a flicker is no event") {
  Scene scene({{{"yard", kMiddle}}});
  for (int i = 0; i < 50; ++i) i % 10 == 0 ? scene.at(500) : scene.show({});
  CHECK(scene.story({rules::EventType::appear, rules::EventType::enter}).empty());
}

TEST_CASE("zones, lines and masks heed their classes") {
  const rules::RuleSettings dogs = {{{"yard", kMiddle, {"dog"}}}, {{"door", {0.5, 0}, {0.5, 1}, {"dog"}}}};
  CHECK(Scene(dogs).walk(305, 705, 500, 0).story({rules::EventType::enter, rules::EventType::cross}).empty());
  CHECK(Scene(dogs).walk(305, 705, 500, 1).story({rules::EventType::enter, rules::EventType::cross}).size() ==
        2);

  CHECK(Scene(rules::RuleSettings()).mask(kMiddle, "dog").at(500, 500, 1).reported == 0);
  CHECK(Scene(rules::RuleSettings()).mask(kMiddle, "dog").at(500, 500, 0).reported == 1);
  CHECK(Scene(rules::RuleSettings()).mask(kMiddle, "dog").at(700, 500, 1).reported == 1);
}

TEST_CASE("a visit goes on through a change of resolution and a reload") {
  Scene scene({{{"yard", kMiddle}}});
  scene.walk(305, 455).zoom = 0.25F;
  scene.walk(455, 555).configure({{{"yard", kMiddle}}, {kDownTheMiddle}});
  CHECK(scene.walk(555, 705).visits() == Words{"enter @10", "leave 2000ms @30"});
}

TEST_CASE("a model with other classes ends the tracks") {
  Scene scene({});
  scene.walk(305, 405, 500, 1).labels = std::make_shared<Words>(Words{"cat"});
  CHECK(scene.walk(405, 505).story({rules::EventType::appear}) == Words{"appear @0", "appear @10"});
}

health::Alarms alarms;

std::int64_t count_one(const std::string& path) {
  rules::Event event;
  event.type = rules::EventType::cross;
  rules::Counts(path, alarms).add(event);
  return event.count;
}

TEST_CASE("counts go on from their file, and today's start again") {
  const test::Scratch scratch;
  const std::string path =
      scratch.write("counts.json", R"({"version": 1, "counts": [{"source": "", "type": "cross",
      "name": "", "direction": "left", "label": "", "total": 411, "day": "2001-01-01", "on_day": 7}]})");
  CHECK(rules::Counts(path, alarms).report()[0]["today"] == 0);
  CHECK(count_one(path) == 412);
  CHECK(count_one(path) == 413);
  CHECK(rules::Counts(path, alarms).report()[0]["today"] == 2);
}

TEST_CASE("damaged counts are set aside, and later ones are refused") {
  const test::Scratch scratch;
  const std::string path = scratch.write("counts.json", R"({"version": 1, "cou)");
  CHECK(count_one(path) == 1);
  CHECK(read_file(path + ".damaged") == R"({"version": 1, "cou)");
  scratch.write("counts.json", R"({"version": 2})");
  CHECK(test::contains(test::input_error([&] { count_one(path); }), "from a later saccade"));
  CHECK(read_file(path) == R"({"version": 2})");
}

}  // namespace
}  // namespace saccade
