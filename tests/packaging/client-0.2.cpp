// Uses all that release 0.2's headers added, in C++ and in C. It must build and pass, unchanged, against
// every later release. Its argument is the folder of the sample.
#include <saccade/detector.h>
#include <saccade/image.h>
#include <saccade/log.h>
#include <saccade/loss.h>
#include <saccade/options.h>
#include <saccade/saccade.h>
#include <saccade/tracker.h>

#include <cstdio>
#include <filesystem>
#include <random>

namespace {

int failures = 0;

void check(bool holds, const char* what) {
  if (!holds) std::fprintf(stderr, "broken since 0.2: %s\n", what);
  failures += holds ? 0 : 1;
}

// A program in another language has these as numbers.
static_assert(SACCADE_OK == 0 && SACCADE_ERROR == 1 && SACCADE_INPUT_ERROR == 2 && SACCADE_DEVICE_ERROR == 3);
static_assert(SACCADE_LOG_DEBUG == 0 && SACCADE_LOG_INFO == 1 && SACCADE_LOG_WARNING == 2 &&
              SACCADE_LOG_ERROR == 3);
static_assert(SACCADE_RGB == 0 && SACCADE_BGR == 1 && SACCADE_RGBA == 2 && SACCADE_BGRA == 3 &&
              SACCADE_GREY == 4);
static_assert(SACCADE_NV12 == 5 && SACCADE_I420 == 6 && SACCADE_YUYV == 7 && SACCADE_UYVY == 8);
static_assert(SACCADE_HOST_MEMORY == 0 && SACCADE_DEVICE_MEMORY == 1 && SACCADE_BT601 == 0 &&
              SACCADE_BT709 == 1);

using saccade::LogLevel;
[[maybe_unused]] constexpr LogLevel kLevels[] = {LogLevel::debug, LogLevel::info, LogLevel::warning,
                                                 LogLevel::error};

void use_instances(saccade::ModelOptions options, const saccade::Frame& picture) {
  int warnings = 0;
  saccade::set_log_callback(
      [&](LogLevel level, const std::string&) { warnings += level == LogLevel::warning ? 1 : 0; });
  saccade::set_option(options, "max-detections", "2");
  check(options.max_detections == 2, "set_option");
  saccade::Detector detector(options);
  const saccade::Instances found = detector.detect_instances(picture);
  saccade::set_log_callback({});
  check(warnings == 1, "set_log_callback");
  check(
      found.detections.size() == 2 && found.masks.empty() && found.keypoints.empty() && found.corners.empty(),
      "Detector::detect_instances");
  detector.submit({picture});
  check(detector.collect_instances().at(0).detections.size() == 2, "Detector::collect_instances");

  const saccade::InstanceMask mask;
  const saccade::Keypoint point{1, 2, 0.5F};
  const saccade::OrientedBox box{{saccade::Corner{3, 4}}};
  check(mask.x + mask.y + mask.width + mask.height == 0 && mask.pixels().empty(), "InstanceMask");
  check(point.x + point.y + point.score == 3.5F && box[0].x + box[0].y == 7, "Keypoint and OrientedBox");

  saccade::TrackerOptions how;
  how.score = 0.5F, how.lost_after = 2, how.parked_for = 60;
  saccade::Tracker tracker(how);
  const std::vector<std::int64_t> ids = tracker.update(0, found.detections);
  check(ids == std::vector<std::int64_t>{1, 2} && tracker.update(0.1, found.detections) == ids, "Tracker");
}

void use_loss(const saccade::ModelOptions& options) {
  const auto filled = [](float value) {
    return saccade::FloatTensor{"", {1, 3, 32, 32}, std::vector<float>(std::size_t{3} * 32 * 32, value)};
  };
  saccade::Loss loss(options, {saccade::LossTerm{"conv_0", 2, true}, {"conv_1"}});
  loss.set_targets(loss.features(filled(0.25F)));
  const saccade::LossAndGradient far = loss.evaluate(filled(0.75F));
  check(far.gradient.dims == filled(0).dims && far.loss > 1000 * loss.evaluate(filled(0.25F)).loss, "Loss");
}

void use_write_image(const saccade::Frame& picture) {
  const auto path =
      std::filesystem::temp_directory_path() / (std::to_string(std::random_device()()) + ".png");
  saccade::write_image(path, picture);
  check(saccade::read_image(path).width == picture.width, "write_image");
  std::filesystem::remove(path);
}

void use_c_result(saccade_result* result) {
  int width = 0, height = 0;
  const saccade_detection* found = nullptr;
  const saccade_keypoint* points = nullptr;
  const saccade_corner* corners = nullptr;
  saccade_mask mask{};
  std::size_t count = 0, point_count = 1, corner_count = 1;
  check(saccade_result_size(result, &width, &height) == SACCADE_OK && width == 640 && height == 360,
        "saccade_result_size");
  check(saccade_result_detections(result, &found, &count) == SACCADE_OK && count == 3,
        "saccade_result_detections");
  if (count != 3) return;
  const auto& [class_id, score, x1, y1, x2, y2] = found[0];
  check(class_id < 3 && score > 0.9F && x1 < x2 && y1 < y2, "saccade_detection");
  check(saccade_result_keypoints(result, 0, &points, &point_count) == SACCADE_OK &&
            saccade_result_corners(result, 0, &corners, &corner_count) == SACCADE_OK &&
            saccade_result_mask(result, 0, &mask) == SACCADE_OK && point_count + corner_count == 0 &&
            mask.width == 0,
        "what a result lacks");

  const char* const options[] = {"score", "0.5", nullptr};
  saccade_tracker* tracker = nullptr;
  std::int64_t ids[3] = {};
  check(saccade_tracker_open(options, &tracker) == SACCADE_OK &&
            saccade_tracker_update(tracker, 0, found, count, ids) == SACCADE_OK && ids[2] == 3,
        "saccade_tracker");
  saccade_free(tracker), saccade_free(result);
}

void use_c(const std::string& folder, const saccade::Frame& picture) {
  const char* const options[] = {"backend", "cpu", "batch", "2", nullptr};
  saccade_detector* detector = nullptr;
  saccade_set_log_callback([](int, const char*, void*) {}, nullptr);
  check(saccade_detector_open("absent.sac", options, &detector) == SACCADE_INPUT_ERROR &&
            std::string(saccade_error()).find("absent.sac") != std::string::npos,
        "saccade_error");
  const char* const* labels = nullptr;
  std::size_t label_count = 0, batch = 0;
  check(saccade_detector_open((folder + "/sample.yaml").c_str(), options, &detector) == SACCADE_OK &&
            saccade_detector_labels(detector, &labels, &label_count) == SACCADE_OK && label_count == 3 &&
            saccade_detector_batch(detector, &batch) == SACCADE_OK && batch == 2 && *saccade_version() != 0,
        "saccade_detector");

  const auto pitch = static_cast<std::size_t>(picture.planes[0].pitch);
  const saccade_plane plane{picture.planes[0].data, pitch, pitch * picture.height};
  const saccade_pixels pixels{
      picture.width, picture.height, SACCADE_RGB, SACCADE_HOST_MEMORY, SACCADE_BT601, 0, 0, {plane}};
  bool released = false;
  const saccade_release_callback release = [](void* flag) { *static_cast<bool*>(flag) = true; };
  saccade_frame* frames[2] = {};
  saccade_result* results[3] = {};
  check(saccade_frame_wrap(&pixels, release, &released, &frames[0]) == SACCADE_OK &&
            saccade_frame_read((folder + "/picture.jpg").c_str(), &frames[1]) == SACCADE_OK &&
            saccade_submit(detector, frames, 2) == SACCADE_OK &&
            saccade_collect(detector, results, 2) == SACCADE_OK &&
            saccade_detect(detector, frames[0], &results[2]) == SACCADE_OK,
        "detecting from C");
  for (saccade_result* result : results) use_c_result(result);
  for (saccade_frame* frame : frames) saccade_free(frame);
  check(saccade_free(detector) == SACCADE_OK && released, "saccade_free");
  saccade_set_log_callback(nullptr, nullptr);
}

}  // namespace

int main(int argc, char** argv) {
  const std::string folder = argc > 1 ? argv[1] : ".";
  const saccade::Frame picture = saccade::read_image(folder + "/picture.jpg");
  saccade::ModelOptions options;
  options.model = folder + "/sample.yaml";
  options.backend = "cpu";
  use_instances(options, picture);
  use_loss(options);
  use_write_image(picture);
  use_c(folder, picture);
  return failures;
}
