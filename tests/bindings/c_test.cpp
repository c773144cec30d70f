// The C interface, against the C++ one, and under misuse.
#include <unistd.h>

#include <climits>
#include <cmath>
#include <cstring>
#include <filesystem>
#include <future>
#include <utility>

#include "saccade/image.h"
#include "saccade/options.h"
#include "saccade/saccade.h"
#include "saccade/tracker.h"
#include "tests/support/support.h"

namespace saccade::test {
namespace {

constexpr const char* kCard = "models/sample/sample.yaml";
constexpr const char* kPicture = "models/sample/picture.jpg";

template <class Kind>
struct Owned {
  ~Owned() { saccade_free(handle); }
  operator Kind*() const { return handle; }
  Kind* handle = nullptr;
};

struct Opened {
  Opened() {
    const char* options[] = {"backend", "cpu", "threads", "1", "batch", "2", "size", "128", nullptr};
    REQUIRE(saccade_detector_open(kCard, options, &detector.handle) == SACCADE_OK);
    REQUIRE(saccade_frame_read(kPicture, &frame.handle) == SACCADE_OK);
  }

  Owned<saccade_detector> detector;
  Owned<saccade_frame> frame;
};

/// The message, or else what the status was.
std::string refusal(saccade_status status) {
  return status == SACCADE_INPUT_ERROR ? saccade_error() : "status " + std::to_string(status);
}
#define CHECK_REFUSED(call, words) CHECK_MESSAGE(contains(refusal(call), words), std::string(saccade_error()))

std::vector<saccade_detection> detections_in(const saccade_result* result) {
  const saccade_detection* first = nullptr;
  std::size_t count = 0;
  REQUIRE(saccade_result_detections(result, &first, &count) == SACCADE_OK);
  return {first, first + count};
}

saccade_pixels pixels_in(const Frame& rgb) {
  const auto pitch = static_cast<std::size_t>(rgb.planes[0].pitch);
  saccade_pixels pixels{rgb.width, rgb.height};
  pixels.planes[0] = {rgb.planes[0].data, pitch, pitch * rgb.height};
  return pixels;
}

void count_release(void* count) { ++*static_cast<int*>(count); }

TEST_CASE_FIXTURE(Opened, "C gives what C++ gives") {
  ModelOptions options;
  for (const auto& [key, value] : {std::pair("model", kCard), {"backend", "cpu"}, {"size", "128"}})
    set_option(options, key, value);
  const Detections expected = Detector(options).detect(read_image(kPicture));

  Owned<saccade_result> result;
  REQUIRE(saccade_detect(detector, frame, &result.handle) == SACCADE_OK);
  const std::vector<saccade_detection> found = detections_in(result);
  REQUIRE(found.size() == 3);
  REQUIRE(expected.size() == 3);
  CHECK(std::memcmp(found.data(), expected.data(), 3 * sizeof(Detection)) == 0);

  const saccade_keypoint* keypoints = nullptr;
  saccade_mask mask{1, 1, 1, 1};
  std::size_t count = 7;
  CHECK(saccade_result_keypoints(result, 2, &keypoints, &count) == SACCADE_OK);
  CHECK(saccade_result_mask(result, 2, &mask) == SACCADE_OK);
  CHECK((count == 0 && mask.pixels == nullptr && mask.width == 0));
  CHECK_REFUSED(saccade_result_mask(result, 3, &mask), "has 3 detections");
  CHECK_REFUSED(saccade_result_keypoints(result, SIZE_MAX, &keypoints, &count), "has 3 detections");
}

TEST_CASE_FIXTURE(Opened, "pixels are released once, when the frame is freed and has been read") {
  const Frame picture = read_image(kPicture);
  saccade_pixels pixels = pixels_in(picture);
  int released = 0;
  saccade_frame* frames[2] = {frame};
  REQUIRE(saccade_frame_wrap(&pixels, count_release, &released, &frames[1]) == SACCADE_OK);
  REQUIRE(saccade_submit(detector, frames, 2) == SACCADE_OK);
  CHECK(released == 0);
  CHECK(saccade_free(frames[1]) == SACCADE_OK);

  saccade_result* results[2] = {};
  CHECK(saccade_detect(detector, frame, results) == SACCADE_ERROR);
  CHECK_REFUSED(saccade_collect(detector, results, 1), "has 2 frames");
  REQUIRE(saccade_collect(detector, results, 2) == SACCADE_OK);
  CHECK(released == 1);
  for (saccade_result* result : results) {
    CHECK(detections_in(result).size() == 3);
    saccade_free(result);
  }
  CHECK(saccade_collect(detector, results, 2) == SACCADE_ERROR);

  pixels.width = 0;
  CHECK_REFUSED(saccade_frame_wrap(&pixels, count_release, &released, &frames[1]), "each side");
  CHECK((released == 1 && frames[1] == nullptr));
}

TEST_CASE("a frame that does not fit its planes is refused") {
  const std::vector<std::uint8_t> bytes(8 * 8 * 3);
  const auto wrap = [&](void (*change)(saccade_pixels&)) {
    saccade_pixels pixels{8, 8};
    pixels.planes[0] = {bytes.data(), 24, bytes.size()};
    change(pixels);
    Owned<saccade_frame> frame;
    return saccade_frame_wrap(&pixels, nullptr, nullptr, &frame.handle);
  };
  CHECK(wrap([](saccade_pixels&) {}) == SACCADE_OK);
  CHECK_REFUSED(wrap([](saccade_pixels& p) { p.height = 9; }), "needs 216 bytes");
  CHECK_REFUSED(wrap([](saccade_pixels& p) { p.width = INT_MAX; }), "each side");
  CHECK_REFUSED(wrap([](saccade_pixels& p) { p.height = INT_MIN; }), "each side");
  CHECK_REFUSED(wrap([](saccade_pixels& p) { p.format = SACCADE_RGBA; }), "pitch of 24");
  CHECK_REFUSED(wrap([](saccade_pixels& p) { p.format = SACCADE_NV12; }), "lacks plane 1");
  CHECK_REFUSED(wrap([](saccade_pixels& p) { p.format = 99; }), "format is 99");
  CHECK_REFUSED(wrap([](saccade_pixels& p) { p.memory = 2; }), "memory is 2");
  CHECK_REFUSED(wrap([](saccade_pixels& p) { p.matrix = -1; }), "matrix is -1");
  CHECK_REFUSED(wrap([](saccade_pixels& p) { p.rotation = 45; }), "rotation of 45");
  CHECK_REFUSED(wrap([](saccade_pixels& p) { p.planes[0].pitch = SIZE_MAX; }), "2 GiB");
  CHECK_REFUSED(wrap([](saccade_pixels& p) { p.planes[0].data = nullptr; }), "lacks plane 0");
}

TEST_CASE_FIXTURE(Opened, "null, stale, wrong and oversized arguments give a status") {
  Owned<saccade_result> result;
  saccade_result* none = nullptr;
  REQUIRE(saccade_detect(detector, frame, &result.handle) == SACCADE_OK);
  std::size_t count = 0;
  int side = 0;
  const char* const* labels = nullptr;
  const saccade_detection* found = nullptr;
  const saccade_corner* corners = nullptr;
  saccade_frame* unmade = nullptr;

  CHECK_REFUSED(saccade_detect(nullptr, frame, &none), "detector is null");
  CHECK_REFUSED(saccade_detect(detector, nullptr, &none), "frame is null");
  CHECK_REFUSED(saccade_detect(detector, frame, nullptr), "'result' is null");
  CHECK_REFUSED(saccade_submit(detector, nullptr, 1), "'frames' is null");
  CHECK_REFUSED(saccade_submit(detector, &frame.handle, 0), "from 1 to 2");
  CHECK_REFUSED(saccade_submit(detector, &frame.handle, SIZE_MAX), "from 1 to 2");
  CHECK_REFUSED(saccade_detector_labels(detector, nullptr, &count), "'labels' is null");
  CHECK_REFUSED(saccade_detector_labels(detector, &labels, nullptr), "'count' is null");
  CHECK_REFUSED(saccade_detector_batch(detector, nullptr), "'batch' is null");
  CHECK_REFUSED(saccade_result_size(result, &side, nullptr), "'height' is null");
  CHECK_REFUSED(saccade_result_detections(result, nullptr, &count), "'detections' is null");
  CHECK_REFUSED(saccade_result_corners(result, 0, &corners, nullptr), "'count' is null");
  CHECK_REFUSED(saccade_result_mask(result, 0, nullptr), "'mask' is null");
  CHECK_REFUSED(saccade_frame_read(nullptr, &unmade), "'path' is null");
  CHECK_REFUSED(saccade_frame_read(kCard, &unmade), kCard);
  CHECK_REFUSED(saccade_frame_wrap(nullptr, nullptr, nullptr, &unmade), "'pixels' is null");
  CHECK_REFUSED(saccade_result_detections(reinterpret_cast<saccade_result*>(frame.handle), &found, &count),
                "another kind");
  CHECK_REFUSED(saccade_free(&count), "not a handle");

  const Frame picture = read_image(kPicture);
  saccade_pixels pixels = pixels_in(picture);
  pixels.memory = SACCADE_DEVICE_MEMORY;
  Owned<saccade_frame> on_device;
  REQUIRE(saccade_frame_wrap(&pixels, nullptr, nullptr, &on_device.handle) == SACCADE_OK);
  CHECK(saccade_detect(detector, on_device, &none) == SACCADE_INPUT_ERROR);

  Owned<saccade_result> afterwards;
  CHECK(saccade_detect(detector, frame, &afterwards.handle) == SACCADE_OK);
  CHECK(saccade_free(detector) == SACCADE_OK);
  CHECK_REFUSED(saccade_free(detector), "freed already");
  CHECK_REFUSED(saccade_detect(detector, frame, &none), "was freed");
  CHECK(detections_in(result).size() == 3);
  CHECK((none == nullptr && unmade == nullptr));
}

TEST_CASE("a wrong option is refused by name") {
  const auto open = [](const char* model, std::vector<const char*> options) {
    options.push_back(nullptr);
    Owned<saccade_detector> detector;
    return saccade_detector_open(model, options.data(), &detector.handle);
  };
  const std::string huge(1 << 20, 'x');
  CHECK_REFUSED(open(nullptr, {}), "'model' is null");
  CHECK_REFUSED(open("absent.onnx", {}), "absent.onnx");
  CHECK_REFUSED(open(huge.c_str(), {}), "more than 65536 bytes");
  CHECK_REFUSED(open(kCard, {"scor", "0.4"}), "did you mean 'score'");
  CHECK_REFUSED(open(kCard, {"score"}), "has no value");
  CHECK_REFUSED(open(kCard, {"as_sm", "1"}), "from 53 to 999");
  CHECK_REFUSED(open(kCard, {"max_detections", "0"}), "from 1 to 4096");
  CHECK_REFUSED(open(kCard, {"batch", "99999999999"}), "from 1 to 1024");
  CHECK_REFUSED(open(kCard, {"classes", "circle, hexagon"}), "hexagon");
  CHECK_REFUSED(saccade_detector_open(kCard, nullptr, nullptr), "'detector' is null");
}

TEST_CASE_FIXTURE(Opened, "threads share a detector, and one may free it under the others") {
  std::promise<void> began;
  const auto work = [&](std::promise<void>* first) {
    for (bool right = true;; first = nullptr) {
      Owned<saccade_result> result;
      const saccade_status status = saccade_detect(detector, frame, &result.handle);
      if (first != nullptr) first->set_value();
      if (status != SACCADE_OK) return right && contains(refusal(status), "was freed");
      right &= detections_in(result).size() == 3;
    }
  };
  auto one = std::async(std::launch::async, work, nullptr),
       other = std::async(std::launch::async, work, &began);
  began.get_future().wait();
  saccade_free(detector);
  CHECK(one.get());
  CHECK(other.get());
}

TEST_CASE("the log goes to the callback until it is taken away") {
  std::string heard;
  const auto hear = [](int level, const char* message, void* text) {
    if (level == SACCADE_LOG_WARNING) static_cast<std::string*>(text)->append(message);
  };
  const auto open_without_labels = [] {
    const Scratch folder;
    const char* options[] = {"weights", "models/sample/sample.weights", "backend", "cpu", nullptr};
    REQUIRE(symlink(std::filesystem::absolute("models/sample/sample.cfg").c_str(),
                    folder.path("a.cfg").c_str()) == 0);
    Owned<saccade_detector> detector;
    REQUIRE(saccade_detector_open(folder.path("a.cfg").c_str(), options, &detector.handle) == SACCADE_OK);
  };
  saccade_set_log_callback(hear, &heard);
  open_without_labels();
  saccade_set_log_callback(nullptr, nullptr);
  CHECK(contains(std::exchange(heard, ""), "labels"));
  open_without_labels();
  CHECK(heard.empty());
}

TEST_CASE("the tracker follows boxes, forgets them when it is told to, and refuses what is no box") {
  const auto id_after_hiding = [](const char* lost_after) {
    const char* options[] = {"lost_after", lost_after, "score", "0.5", nullptr};
    Owned<saccade_tracker> tracker;
    REQUIRE(saccade_tracker_open(options, &tracker.handle) == SACCADE_OK);
    std::int64_t ids[2] = {};
    for (int frame = 0; frame <= 20; ++frame) {
      const float x = 10.F * frame;
      const saccade_detection boxes[] = {{0, 0.9F, x, 0, x + 80, 80}, {0, 0.4F, 900, 900, 950, 950}};
      const std::size_t count = frame < 12 || frame == 20 ? 2 : 0;
      REQUIRE(saccade_tracker_update(tracker, 0.1 * frame, boxes, count, ids) == SACCADE_OK);
    }
    CHECK(ids[1] == 0);
    return ids[0];
  };
  CHECK(id_after_hiding("3s") == 1);
  CHECK(id_after_hiding("200ms") == 2);

  Owned<saccade_tracker> tracker;
  const char* unknown[] = {"lost-after", "3", nullptr};
  CHECK_REFUSED(saccade_tracker_open(unknown, &tracker.handle), "did you mean 'lost_after'");
  REQUIRE(saccade_tracker_open(nullptr, &tracker.handle) == SACCADE_OK);
  const saccade_detection box{0, 0.9F, 0, 0, 9, 9}, broken{0, 0.9F, 0, 0, NAN, 9}, point{0, 0.9F, 5, 5, 5, 5};
  std::int64_t id = 0;
  CHECK(saccade_tracker_update(tracker, 0, nullptr, 0, nullptr) == SACCADE_OK);
  CHECK(saccade_tracker_update(tracker, 1, &point, 1, &id) == SACCADE_OK);
  CHECK_REFUSED(saccade_tracker_update(tracker, 2, &broken, 1, &id), "not a box");
  CHECK_REFUSED(saccade_tracker_update(tracker, INFINITY, &box, 1, &id), "time is inf");
  CHECK_REFUSED(saccade_tracker_update(tracker, 2, &box, SIZE_MAX, &id), "takes 4096");
  CHECK_REFUSED(saccade_tracker_update(tracker, 2, nullptr, 1, &id), "'detections' is null");
  CHECK_REFUSED(saccade_tracker_update(tracker, 2, &box, 1, nullptr), "'ids' is null");
  CHECK(contains(input_error([] { Tracker({{}, -1.0, {}}); }), "0 seconds or more"));
}

}  // namespace
}  // namespace saccade::test
