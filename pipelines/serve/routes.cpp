#include "pipelines/serve/routes.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/files.h"
#include "base/steady_condition.h"
#include "pipelines/serve/form.h"
#include "runtime/image/image.h"

namespace saccade::serve {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::size_t kMaxPictureBytes = 16 << 20;
/// It is read before its key can be checked.
constexpr std::size_t kMaxFormBytes = 8 << 20;
constexpr std::int64_t kMaxPicturePixels = std::int64_t{1} << 25;
/// Frigate reads DeepStack's predictions down to this score, or to a label that it does not know.
constexpr float kFrigateLeastScore = 0.4F;

/// Each connection has a thread, and a decoded picture may take 100 MB. So only a few are detected at a time.
class PictureDetector {
 public:
  explicit PictureDetector(const Dispatcher& dispatcher) : dispatcher_(dispatcher) {}

  FrameResult detect(std::string_view file, const char* name) {
    const Turn turn(*this);
    return dispatcher_.start(decode_image(file, name, kMaxPicturePixels))->result();
  }

 private:
  struct Turn {
    explicit Turn(PictureDetector& of) : owner(of) {
      std::unique_lock<std::mutex> lock(owner.mutex_);
      if (!owner.freed_.wait_for(lock, kMaxWait, [&] { return owner.busy_ < kPicturesAtOnce; })) {
        owner.dispatcher_.count_refusal();
        throw Unanswered("the model is too busy");
      }
      ++owner.busy_;
    }
    ~Turn() {
      const std::lock_guard<std::mutex> lock(owner.mutex_);
      --owner.busy_;
      owner.freed_.notify_all();
    }

    PictureDetector& owner;
  };

  const Dispatcher& dispatcher_;
  std::mutex mutex_;
  SteadyCondition freed_;
  int busy_ = 0;
};

Json predictions_of(const FrameResult& result, const LabelMap& label_map, float least_score) {
  Detections boxes = result.detections;
  std::stable_partition(boxes.begin(), boxes.end(), [&](const Detection& box) {
    return box.score >= kFrigateLeastScore && label_map.index_of(result.label(box));
  });
  Json predictions = Json::array();
  for (const Detection& box : boxes)
    if (box.score >= least_score && predictions.size() < kMaxFrigateDetections)
      predictions.push_back({{"label", label_map.name_of(result.label(box))},
                             {"confidence", RoundedDetection(box).score},
                             {"x_min", std::lround(box.x1)},
                             {"y_min", std::lround(box.y1)},
                             {"x_max", std::lround(box.x2)},
                             {"y_max", std::lround(box.y2)}});
  return predictions;
}

Form form_of(const http::Request& request) {
  return parse_form(http::value_of(request.headers, "content-type"), request.body);
}

std::string api_key_of(const http::Request& request) try {
  return std::string(form_of(request)["api_key"]);
} catch (const InputError&) {
  return "";
}

std::string answer_deepstack(const http::Request& request, const Offer& offer, PictureDetector& detector) {
  Form form = form_of(request);
  if (form.count("image") == 0) throw InputError("the form has no part named image");
  const std::optional<double> least =
      form.count("min_confidence") != 0 ? parse_number(form["min_confidence"]) : 0;
  if (!least || *least < 0 || *least > 1) throw InputError("min_confidence should be a number from 0 to 1");
  const FrameResult result = detector.detect(form["image"], "image");
  return json_text({{"success", true},
                    {"predictions", predictions_of(result, offer.label_map, static_cast<float>(*least))}});
}

std::string answer_own(const http::Request& request, const Offer&, PictureDetector& detector) {
  return json_line("request", detector.detect(request.body, "the body"));
}

}  // namespace

http::Routes detection_routes(const Dispatcher& dispatcher) {
  const auto detector = std::make_shared<PictureDetector>(dispatcher);
  const auto handler = [&](auto answer) {
    return [&dispatcher, detector, answer](const http::Request& request) {
      const std::shared_ptr<const Offer> offer = dispatcher.offer();
      if (!offer) return http::text_response(404, "The configuration has no 'serve'.");
      try {
        return http::Response{200, "application/json", answer(request, *offer, *detector) + "\n"};
      } catch (const Unanswered& error) {
        return http::text_response(503, error.what());
      }
    };
  };
  return {{"POST", "/api/v1/detect", http::Access::viewer, handler(answer_own), kMaxPictureBytes},
          {"POST",
           "/v1/vision/detection",
           http::Access::viewer,
           handler(answer_deepstack),
           kMaxFormBytes,
           {},
           api_key_of}};
}

}  // namespace saccade::serve
