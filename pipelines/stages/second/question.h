// One entry of a camera's `then`: which objects a second model is asked about, when, and what it has said.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "pipelines/batching/request.h"
#include "pipelines/core/result.h"

namespace saccade::second {

struct Settings {
  std::string name, model;
  std::vector<std::string> classes;  ///< Of the first model; empty for all.
  /// What it finds is to be blurred. An old answer would miss a face that has turned, so it is always asked.
  bool blurred = false;
};

bool operator==(const Settings& a, const Settings& b);

/// As `Pipeline::request`.
using Ask =
    std::function<std::shared_ptr<batching::Request>(const std::string& model, batching::Query query)>;

/// It has one request out at most, so a model that is slow is asked less, and holds only one frame. In each
/// method `track_ids` are parallel to the frame's detections.
class Question {
 public:
  /// A view must be this much better than any before it.
  static constexpr float kBetter = 1.2F;
  /// The most crops of one live frame. Objects that have had no answer go first.
  static constexpr std::size_t kMostLiveCrops = 32;
  /// While a camera is losing frames, only this many crops are asked about each second.
  static constexpr std::size_t kCropsWhileBehind = 4;

  explicit Question(Settings settings) : settings_(std::move(settings)) {}

  const Settings& settings() const { return settings_; }

  /// Returns the request that it has made for this frame, if any.
  std::shared_ptr<batching::Request> ask(const FrameResult& frame, const std::vector<std::int64_t>& track_ids,
                                         const Ask& ask);
  /// Adds what is known by now to the frame's `details`, which must have an entry for each detection.
  void answer(FrameResult& frame, const std::vector<std::int64_t>& track_ids);
  /// Adds to the frame's `blurred` the parts found in this very picture, and whole each other object of
  /// `unfiltered` that might have one.
  void blur(FrameResult& frame, const Detections& unfiltered) const;

  std::optional<Attribute> attribute_of(std::int64_t track_id) const;
  void forget_if(const std::function<bool(std::int64_t track_id)>& is_gone);

 private:
  struct Vote {
    int count = 0;
    float score_sum = 0;
    std::int64_t latest = 0;  ///< The picture that it was last cast in.
  };

  struct Object {
    float best_view = 0;        ///< That has been answered.
    std::int64_t picture = -1;  ///< In which it was last answered,
    Detection box;              ///< and its box there.
    std::map<std::string, Vote> votes;
    std::optional<Parts> parts;
    Detections all_parts;  ///< Those under the model's score too.
  };

  /// `key` is the track, or for a detection that has none, a negative number that is good for one picture.
  struct Crop {
    std::int64_t key = 0;
    Detection box;
    float view = 0;
  };

  bool applies_to(const std::string& label) const;
  std::vector<Crop> choose(const FrameResult& frame, const std::vector<std::int64_t>& track_ids) const;
  void collect();
  void learn(const Crop& crop, const engine::Result& result, const batching::Answer& answer);

  Settings settings_;
  std::map<std::int64_t, Object> objects_;
  std::int64_t picture_ = 0;  ///< Counts frames, but for the still ones, which show the same picture again.

  std::shared_ptr<batching::Request> request_;
  std::vector<Crop> asked_;
  std::int64_t asked_picture_ = 0;
  std::optional<double> asked_ms_;
};

}  // namespace saccade::second
