// Detector and Network as a program that links the library uses them.
#include <algorithm>

#include "saccade/image.h"
#include "saccade/network.h"
#include "tests/support/support.h"

namespace saccade {
namespace {

struct Size {
  int width, height;
};

ModelOptions sample(const char* backend, Size size = {160, 160}, int batch = 1) {
  ModelOptions options;
  options.model = "models/sample/sample.yaml";
  options.backend = backend;
  options.size = std::to_string(size.width) + "x" + std::to_string(size.height);
  options.batch = batch;
  return options;
}

TEST_CASE("detector: misuse is refused, and loses nothing") {
  Detector detector(sample("cpu", {64, 64}, 4));
  const Frame frame = read_image("models/sample/picture.jpg");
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

TEST_CASE("detector: a NaN in the head is an error and not an empty scene") {
  ModelOptions options = sample("cpu");
  options.scale = {3e38F};
  const Frame frame = read_image("models/sample/picture.jpg");
  Detector detector(options);
  CHECK_THROWS_AS(detector.detect(frame), Error);
  detector.submit({frame});
  CHECK_THROWS_WITH(detector.collect(), doctest::Contains("an infinity or a NaN"));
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
