#include "base/log.h"
#include "runtime/load/load.h"
#include "runtime/quant/calibration_set.h"
#include "runtime/quant/check.h"
#include "runtime/quant/rounding.h"
#include "runtime/quant/scales.h"
#include "saccade/image.h"
#include "tests/quant/networks.h"

namespace saccade::test {
namespace {

constexpr unsigned kNetworks = 25;

TEST_CASE("random networks keep their output in INT8, with the same bits on every backend") {
  for (unsigned seed = 0; seed < kNetworks; ++seed) {
    CAPTURE(seed);
    const Model exact = RandomNetwork(seed).build(), int8 = quantised(exact);
    const Numbers expected = run_on_noise(exact), actual = run_on_noise(int8);
    CHECK(rms_error(actual, expected) < 0.03);
    CHECK(actual != expected);
    CHECK(actual == run_on_noise(int8, "reference"));
    CHECK(rms_error(run_on_noise(int8, "cpu", false), expected) < 0.01);
  }
}

TEST_CASE("a network quantised on the CPU gives the same bits on the GPU" * needs_gpu()) {
  hal::BackendRequest request;
  request.precision = hal::Precision::int8;
  const engine::Target gpu{hal::open_backend(request)};
  REQUIRE(gpu.backend->choice().gpu);
  for (unsigned seed = 0; seed < kNetworks; ++seed) {
    CAPTURE(seed);
    const Model model = quantised(RandomNetwork(seed).build());
    engine::Engine engine(model, gpu, {engine::Task::extract});
    const Numbers output = engine.run(*NoiseFrames(1, 100).next()).tensors.at(0).values;
    if (gpu.backend->choice().int8)
      CHECK(output == run_on_noise(model));
    else
      CHECK(rms_error(output, run_on_noise(model)) < 0.03);
  }
}

TEST_CASE("every value but the output is INT8, and moving a channel never changes its encoding") {
  int links = 0;
  for (unsigned seed = 0; seed < kNetworks; ++seed) {
    const Graph graph = quantised(RandomNetwork(seed).build()).graph;
    for (const Node& node : graph.nodes) {
      const std::optional<Quantisation>& output = graph.values[node.outputs[0]].quantisation;
      REQUIRE(output.has_value() == (node.outputs[0] != graph.outputs[0]));
      for (const quant::ChannelLink& link : quant::channel_links(graph, node)) {
        const Quantisation& input = graph.values[link.input].quantisation.value();
        CHECK(input.scale[link.from] == output->scale[link.to]);
        CHECK(input.zero_point[link.from] == output->zero_point[link.to]);
        ++links;
      }
    }
  }
  CHECK(links > 100);
}

TEST_CASE("the input's codes are the pixel's 256 values") {
  Model model = RandomNetwork(0).build();
  model.preprocessing.mean = {0, 117, 255};
  model.preprocessing.scale = {1.F / 255, 0.017F, 1};
  const Quantisation input = quant::pixel_quantisation(model);
  for (int c = 0; c < 3; ++c)
    for (int pixel = 0; pixel < 256; ++pixel) {
      const float real =
          (static_cast<float>(pixel) - model.preprocessing.mean[c]) * model.preprocessing.scale[c];
      REQUIRE(hal::quantise(real, hal::make_quantiser(input.scale[c], input.zero_point[c])) == pixel - 128);
    }
}

/// The error that rounding its weights leaves in a layer whose 24 channels are mixtures of a picture's three.
double weight_error(int window, int groups, bool feedback) {
  std::mt19937 random(1);
  Model exact;
  GraphBuilder builder(exact.graph);
  const op::Conv mix{24, 1, {}, {}, share(random_numbers(random, 3 * 24)), Numbers(24)};
  const op::Conv conv{24,
                      groups,
                      {window, window},
                      {},
                      share(random_numbers(random, 24 * 24 / groups * window * window)),
                      Numbers(24)};
  const ValueId mixed = builder.add("mix", mix, {builder.input("input", {1, 3, 4 * kSide, 4 * kSide})});
  exact.graph.outputs = {builder.add("conv", conv, {mixed})};

  NoiseFrames source(16);
  quant::Statistics statistics = quant::gather_statistics(
      exact, {1}, host_target("cpu"), quant::choose_frames(source, exact, {}).calibration, {feedback});
  statistics[mixed].pixels.clear();  // only the weights will be rounded
  Model model = exact;
  quant::choose_scales(model, statistics);
  quant::round_weights(model, {1}, statistics, 1);
  return rms_error(run_on_noise(model, "cpu", false), run_on_noise(exact));
}

TEST_CASE("error feedback across channels, and across taps, halves the error of rounding to nearest") {
  CHECK(weight_error(1, 1, true) < 0.5 * weight_error(1, 1, false));
  CHECK(weight_error(5, 24, true) < 0.5 * weight_error(5, 24, false));
}

TEST_CASE("a bias makes up for rounding that errs to one side") {
  Model model;
  GraphBuilder builder(model.graph);
  op::Conv conv{1, 1, {}, {}, share({1}), {0}};
  const ValueId input = builder.input("input", {1, 1, 4, 4});
  builder.add("conv", conv, {input});
  model.graph.values[input].quantisation = Quantisation{{1}, {0}};
  quant::Statistics statistics(2);
  statistics[input].mean = {0.25F};
  statistics[input].pixels.assign(100, 0.25F);
  quant::round_weights(model, {0}, statistics, 1);
  CHECK(std::get<op::Conv>(model.graph.nodes[0].op).int8->bias[0] == doctest::Approx(0.25));
}

TEST_CASE("ranges grow most in the tensors whose noise hardly reaches the output") {
  Model model;
  GraphBuilder builder(model.graph);
  const ValueId input = builder.input("input", {1, 1, 64, 64});
  op::Conv widen{2, 1, {}, {}, share({1, 0.1F}), {0, 0}};
  widen.window.stride_y = widen.window.stride_x = 32;
  const ValueId trunk = builder.add("trunk", widen, {input}), branch = builder.add("branch", widen, {input});
  const ValueId both = builder.add("both", op::Concat{1}, {trunk, branch});
  const op::Conv mix{1, 1, {}, {}, share({1, 10, 0.01F, 0.1F}), {0}};
  model.graph.outputs = {builder.add("mix", mix, {both})};

  quant::Statistics statistics(model.graph.values.size());
  statistics[trunk] = statistics[branch] = {{-1, -0.1F}, {1, 0.1F}, {0, 0}, {0.1F, 0.001F}};
  statistics[both] = {{-1, -0.1F, -1, -0.1F}, {1, 0.1F, 1, 0.1F}, {0, 0, 0, 0}, {0.1F, 0.001F, 0.1F, 0.001F}};
  quant::choose_scales(model, statistics);
  const auto growth = [&](ValueId value) {
    return model.graph.values[value].quantisation->scale[1] * 255 / 0.2F;
  };
  CHECK(growth(trunk) > 1);
  CHECK(growth(trunk) < 1.5);
  CHECK(growth(branch) > 2.5);
}

TEST_CASE("a long source is sampled evenly, into a bounded number of frames") {
  struct Numbered : NoiseFrames {
    using NoiseFrames::NoiseFrames;
    std::optional<Frame> next() override {
      std::optional<Frame> frame = NoiseFrames::next();
      if (frame) *static_cast<std::uint8_t*>(const_cast<void*>(frame->planes[0].data)) = count++ / 100;
      return frame;
    }
    int count = 0;
  } source(1000);
  const quant::Frames frames = quant::choose_frames(source, RandomNetwork(0).build(), {});
  CHECK(frames.calibration.size() + frames.held_out.size() == quant::kMaxFrames);
  CHECK(frames.held_out.size() == quant::kMaxFrames / 4);
  std::array<int, 10> tenths{};
  for (const Frame& frame : frames.calibration)
    ++tenths.at(*static_cast<const std::uint8_t*>(frame.planes[0].data));
  for (const int count : tenths) CHECK(std::abs(count - 7) <= 2);
}

TEST_CASE("the self-check does not warn of the cap on NMS, which it never runs") {
  ModelOptions options;
  options.model = "models/sample/sample.yaml";
  Model model = load::load_model(options);
  model.head->suppression.max_candidates = 1;
  int warnings = 0;
  log::set_sink([&](log::Level level, const std::string&) { warnings += level == log::Level::warning; });
  const quant::SelfCheck check(model, quant::open_targets({}), {read_image("models/sample/picture.jpg")});
  const double loss = check.rough_loss(model.graph);
  log::set_sink({});
  CHECK(check.detections() == 1);  // of the picture's three
  CHECK(loss == 0);
  CHECK(warnings == 0);
}

/// Objects in a row, whose scores fall evenly, each with a weaker neighbour as a real head gives.
Detections row_of_objects() {
  Detections candidates;
  for (int i = 0; i < 40; ++i) {
    const float x = 200.F * static_cast<float>(i), score = 0.9F - 0.02F * static_cast<float>(i);
    candidates.push_back({i % 3, score, x, 0, x + 100, 100});
    candidates.push_back({i % 3, score - 0.001F, x + 8, 0, x + 108, 100});
  }
  return candidates;
}

double loss_after(const std::function<void(Detections&)>& change) {
  Detections candidates = row_of_objects();
  change(candidates);
  std::stable_sort(candidates.begin(), candidates.end(),
                   [](const Detection& a, const Detection& b) { return a.score > b.score; });
  quant::LossEstimate estimate;
  estimate.add(quant::Reference(row_of_objects(), 0.5F), candidates);
  return estimate.points();
}

TEST_CASE("the estimate ignores what AP ignores") {
  CHECK(loss_after([](Detections&) {}) == 0);
  CHECK(loss_after([](Detections& all) {
          for (Detection& one : all) one.score *= 0.9F;
        }) < 1e-4);
  CHECK(loss_after([](Detections& all) {  // NMS would now keep the other box of each pair
          for (std::size_t i = 0; i < all.size(); i += 2) std::swap(all[i].score, all[i + 1].score);
        }) < 1e-4);
}

TEST_CASE("the estimate counts lost objects, false ones, moved boxes and a changed order") {
  const auto moved_by = [](float pixels) {
    return loss_after([=](Detections& all) {
      for (Detection& one : all) one.y2 += pixels;
    });
  };
  CHECK(moved_by(1) < 0.1);
  CHECK(moved_by(10) > 1);
  CHECK(moved_by(20) > 2 * moved_by(10));
  CHECK(loss_after([](Detections& all) { all.erase(all.begin(), all.begin() + 2); }) > 1);
  CHECK(loss_after([](Detections& all) { all.push_back({0, 0.95F, 0, 500, 100, 600}); }) > 1);
  const double everything = loss_after([](Detections& all) { all.clear(); });
  CHECK(everything > 10);
  CHECK(loss_after([](Detections& all) {
          for (Detection& one : all) one.score = 1 - one.score;
        }) > 0.3 * everything);
}

}  // namespace
}  // namespace saccade::test
