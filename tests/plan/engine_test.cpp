// The engine: where its boxes land, and what each frame of a batch gets.
#include "runtime/engine/engine.h"

#include <cmath>
#include <cstring>

#include "runtime/graph/builder.h"
#include "runtime/image/image.h"
#include "runtime/load/load.h"
#include "runtime/load/open.h"
#include "tests/support/support.h"

namespace saccade::engine {
namespace {

using Fit = hal::Preprocess::Fit;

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

void check_box(const Result& result, const Detection& box, float x_tolerance, float y_tolerance) {
  const Detections& found = result.detections;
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
      Engine engine = load::open_engine(rectangle_finder(network, fit, backend));
      engine.submit(inputs_of(frames));
      const std::vector<Result> found = engine.collect();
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

TEST_CASE("engine: boxes land within a network pixel") { check_geometry("cpu"); }
TEST_CASE("engine: boxes land within a network pixel, on the gpu" * test::needs_gpu()) {
  check_geometry("cuda");
}

TEST_CASE("engine: a box that pokes into the letterbox is clipped") {
  Engine engine = load::open_engine(rectangle_finder({64, 64}, Fit::letterbox, "cpu", 4));
  check_box(engine.run(picture({640, 360}, {0, 0, 200, 0, 400, 360})), {0, 0, 160, 0, 440, 360}, 1, 0);
}

TEST_CASE("engine: boxes are in the upright picture") {
  Engine engine = load::open_engine(rectangle_finder({64, 64}, Fit::letterbox, "cpu"));
  Frame frame = picture({640, 360}, {0, 0, 100, 40, 300, 200});
  frame.rotation = 90;
  check_box(engine.run(frame), {0, 0, 160, 100, 320, 300}, 1, 1);
}

TEST_CASE("engine: a region's boxes are in the whole frame, and say where the region cuts them") {
  Engine engine = load::open_engine(rectangle_finder({64, 64}, Fit::letterbox, "cpu"));
  const Frame frame = picture({640, 360}, {0, 0, 200, 280, 280, 360});
  const auto region = [&](hal::Region part) { return Input{{frame, part}}; };
  engine.submit(
      {region({180, 232, 128, 128}), region({240, 232, 128, 64}), region({100, 296, 128, 64}), {frame}});
  const std::vector<Result> results = engine.collect();
  check_box(results.at(0), {0, 0, 200, 280, 280, 360}, 0.01F, 0.01F);
  check_box(results.at(1), {0, 0, 240, 280, 280, 296}, 0.01F, 0.01F);
  check_box(results.at(2), {0, 0, 200, 296, 228, 360}, 0.01F, 0.01F);
  CHECK(results[0].extras.cut_sides.at(0) == 0);
  CHECK(results[1].extras.cut_sides.at(0) == (Extras::left | Extras::bottom));
  CHECK(results[2].extras.cut_sides.at(0) == (Extras::top | Extras::right));
  CHECK(results.at(3).extras.cut_sides.at(0) == 0);
  CHECK_THROWS_AS(engine.submit({region({600, 0, 64, 64})}), InputError);
}

TEST_CASE("engine: a NaN in the head fails that frame alone") {
  Model model = rectangle_finder({64, 64}, Fit::stretch, "cpu");
  model.head->levels[0].scores.offset = 0;  // the centre, which is 0 / 0 when nothing is lit
  Engine engine = load::open_engine(std::move(model));
  const Detection box{0, 0, 8, 8, 16, 16};
  engine.submit(inputs_of({picture({64, 64}, box), picture({64, 64}, {}), picture({64, 64}, box)}));
  const std::vector<Result> results = engine.collect();
  CHECK(results.at(1).status == Status::overflowed);
  CHECK(test::contains(results[1].error, "NaN"));
  CHECK(results[1].detections.empty());
  for (const int slot : {0, 2}) {
    CHECK(results.at(slot).status == Status::ok);
    check_box(results[slot], box, 0.01F, 0.01F);
  }
}

Model load_sample(const std::vector<std::string>& keep = {}) {
  ModelOptions options;
  options.model = "models/sample/sample.yaml";
  options.backend = "cpu";
  options.threads = 1;
  options.batch = 4;
  formats::LoadOptions how;
  how.keep = keep;
  return load::load_model(options, how);
}

Frame sample_picture() { return read_image("models/sample/picture.jpg"); }

TEST_CASE("engine: frames with more candidates than NMS takes are counted") {
  Model model = load_sample();
  model.score = 0;
  model.head->suppression.max_candidates = 10;
  Engine engine = load::open_engine(std::move(model));
  CHECK(engine.run(sample_picture()).detections.size() <= 10);
  CHECK(engine.counts().capped == 1);
  CHECK(engine.counts().candidates > 10);
}

TEST_CASE("engine: a frame is truncated only if a detection was really left out") {
  for (const int most : {2, 3}) {  // The picture has three shapes, and more candidates than that.
    Model model = load_sample();
    model.head->suppression.max_detections = most;
    Engine engine = load::open_engine(std::move(model));
    const Result result = engine.run(sample_picture());
    CHECK(engine.counts().candidates > 3);
    CHECK(result.detections.size() == static_cast<std::size_t>(most));
    CHECK(result.truncated == (most == 2));
    CHECK(engine.counts().truncated == (most == 2 ? 1 : 0));
  }
}

TEST_CASE("engine: each detection carries the anchor of the cell that it is in") {
  Engine engine = load::open_engine(load_sample());
  const int anchors_in_cell = engine.model().head->levels.at(0).anchor_count;
  const Frame frame = sample_picture();
  const Result result = engine.run(frame);
  REQUIRE(result.extras.anchors.size() == 3);
  for (std::size_t i = 0; i < 3; ++i) {
    constexpr int kCells = 10;
    const Detection& box = result.detections.at(i);
    const int cell = result.extras.anchors[i] / anchors_in_cell;
    CHECK(cell % kCells == static_cast<int>((box.x1 + box.x2) / 2 * kCells) / frame.width);
    CHECK(cell / kCells == static_cast<int>((box.y1 + box.y2) / 2 * kCells) / frame.height);
  }
}

TEST_CASE("engine: a named tensor comes with each frame's detections") {
  const Model model = load_sample({"conv_1"});
  const std::vector<Frame> frames{picture({64, 64}, {}), sample_picture()};
  Engine both = load::open_engine(model, {}, {Task::detect, {"conv_1"}});
  both.submit(inputs_of(frames));
  CHECK_THROWS_AS(both.submit(inputs_of(frames)), Error);
  const std::vector<Result> results = both.collect();
  CHECK(results.at(1).detections.size() == 3);

  Engine tensors_only = load::open_engine(model, {}, {Task::extract});
  for (std::size_t slot = 0; slot < frames.size(); ++slot) {
    const FloatTensor wanted = tensors_only.run(frames[slot]).tensors.back();
    REQUIRE(results[slot].tensors.size() == 1);
    CHECK(results[slot].tensors[0].name == "conv_1");
    CHECK(results[slot].tensors[0].dims == wanted.dims);
    CHECK(results[slot].tensors[0].values == wanted.values);
  }
  CHECK(results[0].tensors[0].values != results[1].tensors[0].values);
  CHECK(test::contains(test::input_error([&] {
                         load::open_engine(model, {}, {Task::detect, {"x"}});
                       }),
                       "'x'"));
}

TEST_CASE("trimming: the picture keeps its scale, and its place among the cells") {
  CHECK(trimmed_size({1920, 1080}, {640, 640}, Fit::letterbox, 32) == Size{640, 384});
  CHECK(trimmed_size({1080, 1920}, {416, 416}, Fit::top_left, 32) == Size{256, 416});
  CHECK(trimmed_size({1920, 1080}, {640, 640}, Fit::stretch, 32) == Size{640, 640});
  int misplaced = 0;
  for (const Fit fit : {Fit::letterbox, Fit::top_left})
    for (const Size input : {Size{640, 640}, Size{416, 416}, Size{640, 384}})
      for (int height = 1; height < 4000; ++height) {
        const Size source{1918, height}, size = trimmed_size(source, input, fit, 32);
        const hal::Placement whole = placement_of(source, input, fit), part = placement_of(source, size, fit);
        const bool same = part.width == whole.width && part.height == whole.height &&
                          (whole.x - part.x) % 32 == 0 && (whole.y - part.y) % 32 == 0;
        const bool tight = size.width - part.width <= 64 && size.height - part.height <= 64;
        misplaced += same && tight ? 0 : 1;
      }
  CHECK(misplaced == 0);
}

/// The sample, with padding in place of its stretch.
Engine open_trimming(const std::string& size_option = "", const std::string& why_fixed_size = "") {
  Model model = load_sample();
  model.preprocessing.fit = Fit::top_left;
  model.options.size = size_option;
  model.why_fixed_size = why_fixed_size;
  Options options;
  options.trim_padding = true;
  return load::open_engine(std::move(model), {}, options);
}

std::vector<float> numbers_of(const Result& result) {
  std::vector<float> all;
  for (const Detection& d : result.detections) all.insert(all.end(), {d.score, d.x1, d.y1, d.x2, d.y2});
  return all;
}

TEST_CASE("trimming: streams of several shapes share batches, and each gets what it gets alone") {
  Frame wide = sample_picture(), tall = wide;
  tall.rotation = 90;
  const std::vector<Input> slots{{wide, true}, {tall, true}, {wide, false}, {wide, true}};
  Engine engine = open_trimming();
  engine.submit(slots);
  engine.submit({slots[1]});
  const std::vector<Result> together = engine.collect();
  CHECK(numbers_of(engine.collect().at(0)) == numbers_of(together.at(1)));
  CHECK(engine.planned_sizes() == std::vector<Size>{{96, 160}, {160, 96}, {160, 160}});
  for (std::size_t i = 0; i < slots.size(); ++i) {
    Engine alone = open_trimming();
    alone.submit({slots[i]});
    CHECK(numbers_of(alone.collect().at(0)) == numbers_of(together.at(i)));
    CHECK(!together[i].detections.empty());
    CHECK(alone.planned_sizes().size() == 1);
  }
}

TEST_CASE("trimming: a refused frame takes nothing else with it") {
  const Input good{sample_picture(), true};
  Engine engine = open_trimming();
  engine.submit({good});
  Frame unreadable = sample_picture();
  unreadable.memory = Memory::device;  // Only the backend knows, when the first frame has been submitted.
  CHECK_THROWS_AS(engine.submit({{picture({640, 360}, {}), true}, {unreadable, false}}), InputError);
  engine.submit({good});
  const std::vector<float> first = numbers_of(engine.collect().at(0));
  CHECK(!first.empty());
  CHECK(numbers_of(engine.collect().at(0)) == first);
}

TEST_CASE("trimming: only a few sizes hold memory") {
  Engine engine = open_trimming();
  for (int side = 16; side < 160; side += 16) {
    engine.submit({{picture({160, side}, {}), true}, {picture({side, 160}, {}), true}});
    CHECK(engine.collect().size() == 2);
  }
  CHECK(engine.planned_sizes().size() == Engine::kMaxTrimmedSizes + 1);
}

TEST_CASE("trimming: a size that was given, or that the model holds, is kept") {
  const auto sizes_after_a_frame = [](Engine engine) {
    engine.submit({{sample_picture(), true}});
    CHECK(!engine.collect().at(0).detections.empty());
    return engine.planned_sizes();
  };
  CHECK(sizes_after_a_frame(open_trimming()) == std::vector<Size>{{160, 96}});
  CHECK(sizes_after_a_frame(open_trimming("160x160")) == std::vector<Size>{{160, 160}});
  CHECK(sizes_after_a_frame(open_trimming("", "a constant holds it")) == std::vector<Size>{{160, 160}});
}

}  // namespace
}  // namespace saccade::engine
