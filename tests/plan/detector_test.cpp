// Detector and Network as a program that links the library uses them.
#include <cmath>
#include <cstring>

#include "runtime/engine/engine.h"
#include "runtime/graph/builder.h"
#include "runtime/image/image.h"
#include "runtime/load/load.h"
#include "runtime/load/open.h"
#include "saccade/network.h"
#include "tests/support/support.h"

namespace saccade {
namespace {

using Fit = hal::Preprocess::Fit;

struct Size {
  int width, height;
};

/// The centre and the length, along one axis, of what is lit.
std::pair<ValueId, ValueId> measure_along(GraphBuilder& builder, ValueId image, int axis) {
  using Kind = hal::Binary::Kind;
  const op::Reduce total{hal::Reduce::Kind::sum, {axis}};
  const ValueId lit = builder.add("lit", op::Reduce{hal::Reduce::Kind::max, {1, 5 - axis}}, {image});
  std::vector<float> centres;
  for (int i = 0; i < builder.shape(image)[axis]; ++i) centres.push_back(static_cast<float>(i) + 0.5F);
  const ValueId weighted = builder.binary("weighted", Kind::multiply, lit,
                                          builder.constant("centres", builder.shape(lit), centres));
  const ValueId length = builder.add("length", total, {lit});
  return {builder.binary("centre", Kind::divide, builder.add("moment", total, {weighted}), length), length};
}

/// A model that finds a white rectangle on black exactly, and then grows it by `margin` network pixels.
Model rectangle_finder(Size size, Fit fit, const char* backend, float margin = 0) {
  Model model;
  GraphBuilder builder(model.graph);
  const ValueId image = builder.input("image", {1, 3, size.height, size.width});
  const auto [x, width] = measure_along(builder, image, 3);
  const auto [y, height] = measure_along(builder, image, 2);
  const ValueId box = builder.add("box", op::Concat{1}, {x, y, width, height, width});
  const ValueId out =
      builder.scale_channels("out", box, {1, 1, 1, 1, 0}, {0, 0, 2 * margin, 2 * margin, 0.9F});
  HeadLevel level;
  level.coding.boxes = hal::BoxCoding::centre_size;
  level.strides = HeadLevel::Strides::stated;
  level.boxes = {out, HeadTensor::Layout::map, 0, 5, 4};
  level.scores = {out, HeadTensor::Layout::map, 4, 5, 1};
  model.head = Head{{level}, 1};
  model.graph.outputs = {out};
  model.labels = {"rectangle"};
  model.preprocessing = {fit, false, 0, {0, 0, 0}, {1.F / 255, 1.F / 255, 1.F / 255}};
  model.options.backend = backend;
  model.options.batch = 4;
  return model;
}

Frame picture(Size size, const Detection& box) {
  Image image(size.width, size.height);
  for (int y = static_cast<int>(box.y1); y < static_cast<int>(box.y2); ++y)
    std::memset(image.row(y) + 3 * static_cast<int>(box.x1), 255, 3 * static_cast<int>(box.x2 - box.x1));
  return to_frame(std::move(image));
}

void check_box(const Detections& found, const Detection& box, float x_tolerance, float y_tolerance) {
  REQUIRE(found.size() == 1);
  CHECK(std::abs(found[0].x1 - box.x1) <= x_tolerance);
  CHECK(std::abs(found[0].x2 - box.x2) <= x_tolerance);
  CHECK(std::abs(found[0].y1 - box.y1) <= y_tolerance);
  CHECK(std::abs(found[0].y2 - box.y2) <= y_tolerance);
}

void check_geometry(const char* backend) {
  const std::vector<Size> sources{{1920, 1080}, {720, 1280}, {333, 517}, {51, 37}};
  std::vector<Detection> boxes;
  std::vector<Frame> frames;
  for (const Size source : sources) {
    const auto at = [](int side, double share) { return static_cast<float>(std::floor(side * share)); };
    boxes.push_back({0, 0, at(source.width, 0.13), at(source.height, 0.41), at(source.width, 0.58),
                     at(source.height, 0.93)});
    frames.push_back(picture(source, boxes.back()));
  }
  for (const Size network : {Size{96, 96}, Size{160, 96}, Size{64, 128}}) {
    for (const Fit fit : {Fit::stretch, Fit::letterbox, Fit::top_left}) {
      Detector detector = load::open_detector(rectangle_finder(network, fit, backend));
      detector.submit(frames);
      const std::vector<Detections> found = detector.collect();
      for (std::size_t i = 0; i < sources.size(); ++i) {
        INFO(sources[i].width, " wide into ", network.width, "x", network.height, ", fit ",
             static_cast<int>(fit));
        float x_pixel = static_cast<float>(sources[i].width) / static_cast<float>(network.width);
        float y_pixel = static_cast<float>(sources[i].height) / static_cast<float>(network.height);
        if (fit != Fit::stretch) x_pixel = y_pixel = std::max(x_pixel, y_pixel);
        check_box(found[i], boxes[i], 0.6F * x_pixel, 0.6F * y_pixel);
      }
    }
  }
}

TEST_CASE("detector: boxes land within a network pixel") { check_geometry("cpu"); }
TEST_CASE("detector: boxes land within a network pixel, on the gpu" * test::needs_gpu()) {
  check_geometry("cuda");
}

TEST_CASE("detector: a box that pokes into the letterbox is clipped") {
  Detector detector = load::open_detector(rectangle_finder({64, 64}, Fit::letterbox, "cpu", 4));
  check_box(detector.detect(picture({640, 360}, {0, 0, 200, 0, 400, 360})), {0, 0, 160, 0, 440, 360}, 1, 0);
}

TEST_CASE("detector: boxes are in the upright picture") {
  Detector detector = load::open_detector(rectangle_finder({64, 64}, Fit::letterbox, "cpu"));
  Frame frame = picture({640, 360}, {0, 0, 100, 40, 300, 200});
  frame.rotation = 90;
  check_box(detector.detect(frame), {0, 0, 160, 100, 320, 300}, 1, 1);
}

TEST_CASE("detector: a NaN in the head is an error and not an empty scene, and the next frame is served") {
  Model model = rectangle_finder({64, 64}, Fit::stretch, "cpu");
  model.head->levels[0].scores.offset = 0;  // the centre, which is 0 / 0 when nothing is lit
  Detector detector = load::open_detector(std::move(model));
  CHECK_THROWS_AS(detector.detect(picture({64, 64}, {})), Error);
  CHECK(detector.detect(picture({64, 64}, {0, 0, 8, 8, 16, 16})).size() == 1);
}

TEST_CASE("detector: misuse is refused, and loses nothing") {
  Detector detector = load::open_detector(rectangle_finder({64, 64}, Fit::stretch, "cpu"));
  const Frame frame = picture({64, 64}, {0, 0, 8, 8, 16, 16});
  CHECK_THROWS_AS(detector.collect(), Error);
  CHECK_THROWS_AS(detector.submit({}), InputError);
  CHECK_THROWS_AS(detector.submit(std::vector<Frame>(5, frame)), InputError);
  CHECK_THROWS_AS(detector.submit({Frame{}}), InputError);
  detector.submit({frame});
  CHECK_THROWS_AS(detector.detect(frame), Error);
  CHECK_THROWS_AS(detector.reshape(64, 64, 1), Error);
  detector.submit({frame, frame});
  CHECK_THROWS_AS(detector.submit({frame}), Error);
  CHECK(detector.collect().size() == 1);
  CHECK(detector.collect().size() == 2);
}

ModelOptions sample(const char* backend, Size size = {160, 160}, int batch = 1) {
  ModelOptions options;
  options.model = "models/sample/sample.yaml";
  options.backend = backend;
  options.size = std::to_string(size.width) + "x" + std::to_string(size.height);
  options.batch = batch;
  return options;
}

template <class Public, class = void>
constexpr bool kShowsEngine = false;
template <class Public>
constexpr bool kShowsEngine<Public, std::void_t<typename Public::Engine>> = true;
static_assert(kShowsEngine<DetectorAccess> && !kShowsEngine<Detector> && !kShowsEngine<Network>);
static_assert(!std::is_constructible_v<Detector, std::unique_ptr<DetectorEngine>>);

TEST_CASE("detector: frames with more candidates than NMS takes are counted") {
  Model model = load::load_model(sample("cpu"));
  model.score = 0;
  model.head->suppression.max_candidates = 10;
  Detector detector = load::open_detector(std::move(model));
  CHECK(detector.detect(read_image("models/sample/picture.jpg")).size() <= 10);
  CHECK(DetectorAccess::engine(detector).counts().capped == 1);
  CHECK(DetectorAccess::engine(detector).counts().candidates > 10);
}

void check_reshaping(const char* backend) {
  const Frame frame = read_image("models/sample/picture.jpg");
  const auto numbers = [&](Detector& detector) {
    detector.submit(std::vector<Frame>(detector.batch(), frame));
    std::vector<float> all;
    for (const Detections& detections : detector.collect())
      for (const Detection& d : detections) all.insert(all.end(), {d.score, d.x1, d.y1, d.x2, d.y2});
    return all;
  };
  Detector detector(sample(backend));
  const std::vector<float> first = numbers(detector);
  CHECK(first.size() == 3 * 5);
  for (const auto& [size, batch] : {std::pair{Size{224, 128}, 3}, {{160, 160}, 2}, {{96, 192}, 1}}) {
    detector.reshape(size.width, size.height, batch);
    Detector fresh(sample(backend, size, batch));
    CHECK(numbers(detector) == numbers(fresh));
    CHECK(numbers(detector) != first);
  }
  detector.reshape(160, 160, 1);
  CHECK_THROWS_AS(detector.reshape(100, 160, 1), InputError);
  CHECK_THROWS_AS(detector.reshape(0, 160, 1), InputError);
  CHECK_THROWS_AS(detector.reshape(160, 160, 0), InputError);
  CHECK(numbers(detector) == first);
}

TEST_CASE("detector: reshaping back and forth equals fresh loads") { check_reshaping("cpu"); }
TEST_CASE("detector: reshaping back and forth equals fresh loads, on the gpu" * test::needs_gpu()) {
  check_reshaping("cuda");
}

TEST_CASE("network: it follows the size and batch of its input") {
  const auto ramp = [](std::int64_t samples, std::int64_t height, std::int64_t width) {
    FloatTensor tensor{"", {samples, 3, height, width}, {}};
    for (std::int64_t i = 0; i < samples * 3 * height * width; ++i)
      tensor.values.push_back(static_cast<float>(i % 251) / 251);
    return tensor;
  };
  Network network(sample("cpu", {160, 160}, 2));
  const FloatTensor one = network.run({ramp(1, 64, 96)}).at(0);
  CHECK(one.values == Network(sample("cpu", {96, 64})).run({ramp(1, 64, 96)}).at(0).values);
  CHECK(network.run({ramp(1, 32, 32)}).at(0).dims != one.dims);

  const FloatTensor three = network.run({ramp(3, 64, 96)}).at(0);
  CHECK(three.dims[0] == 3);
  REQUIRE(three.values.size() == 3 * one.values.size());
  CHECK(std::equal(one.values.begin(), one.values.end(), three.values.begin()));
  CHECK(!std::equal(one.values.rbegin(), one.values.rend(), three.values.rbegin()));

  CHECK(test::contains(test::input_error([&] { network.run({{"", {1, 2, 1, 1}, {0, 0}}}); }), "1x2x1x1"));
  CHECK(test::contains(test::input_error([&] { network.run({{"", {1, 3, 32, 32}, {0}}}); }), "1 values"));
}

}  // namespace
}  // namespace saccade
