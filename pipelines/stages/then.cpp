// The stage `then`: second models, on the crops of the first one's objects.
#include <algorithm>
#include <utility>

#include "pipelines/stages/shapes.h"

namespace saccade::stages {
namespace {

constexpr std::size_t kMaxSecondModels = 8;

class ThenStage final : public Stage {
 public:
  ThenStage(const std::string&, const Resources& resources) : ask_(resources.ask) {}

  /// A question that has not changed keeps its answers.
  void configure(const std::vector<second::Settings>& wanted) {
    std::vector<second::Question> questions;
    for (const second::Settings& settings : wanted) {
      const auto same = std::find_if(questions_.begin(), questions_.end(),
                                     [&](const auto& question) { return question.settings() == settings; });
      questions.push_back(same != questions_.end() ? std::move(*same) : second::Question(settings));
    }
    questions_ = std::move(questions);
  }

  void process(Observation& observation) override {
    for (second::Question& question : questions_)
      if (auto request = question.ask(observation.frame, observation.tracked.ids, ask_))
        observation.awaited.push_back(std::move(request));
  }

  void join(Observation& observation) override {
    FrameResult& frame = observation.frame;
    const tracking::TrackedFrame& tracked = observation.tracked;
    frame.details.resize(frame.detections.size());
    for (second::Question& question : questions_) {
      question.answer(frame, tracked.ids);
      question.blur(frame, observation.unfiltered);
      add_attributes(question, observation.events);
      if (observation.new_classes)
        question.forget_if([&](std::int64_t id) { return id > 0 && !holds(tracked.ids, id); });
      else if (!tracked.ended.empty())
        question.forget_if([&](std::int64_t id) { return holds(tracked.ended, id); });
    }
  }

  void finish(std::vector<rules::Event>& events) override {
    for (second::Question& question : questions_) {
      add_attributes(question, events);
      question = second::Question(question.settings());
    }
  }

 private:
  static bool holds(const std::vector<std::int64_t>& ids, std::int64_t id) {
    return std::find(ids.begin(), ids.end(), id) != ids.end();
  }

  static void add_attributes(const second::Question& question, std::vector<rules::Event>& events) {
    for (rules::Event& event : events)
      if (std::optional<Attribute> attribute = question.attribute_of(event.track_id))
        event.attributes.push_back(std::move(*attribute));
  }

  const second::Ask ask_;
  std::vector<second::Question> questions_;
};

}  // namespace

Recipe read_then(config::SettingMap& keys, CameraContext& camera) {
  camera.blurred = keys["blur"].texts();
  for (const config::Setting& value : keys["then"].members(kMaxSecondModels)) {
    config::SettingMap entry(value);
    const bool blurred = std::count(camera.blurred.begin(), camera.blurred.end(), value.name()) != 0;
    camera.second_models.push_back({value.name(), entry.required("model").text().value_or(""),
                                    read_classes(value, entry, camera), blurred});
    entry.finish();
  }
  return camera.second_models.empty() ? Recipe() : recipe_for<ThenStage>(camera.second_models);
}

}  // namespace saccade::stages
