#include "runtime/synthetic/random_weights.h"

#include <numeric>

#include "runtime/engine/engine.h"
#include "runtime/image/image.h"
#include "runtime/load/load.h"
#include "tests/graph/models.h"

namespace saccade::test {
namespace {

Frame noise(std::uint32_t seed) {
  Image image(1920, 1080);
  image.pixels = synthetic::noise_image(image.width, image.height, seed);
  return to_frame(std::move(image));
}

float rms(const Numbers& x) {
  return std::sqrt(std::inner_product(x.begin(), x.end(), x.begin(), 0.F) / static_cast<float>(x.size()));
}

void check_alive(Model model) {
  model.graph.outputs.clear();
  for (const Node& node : model.graph.nodes) {
    if (std::holds_alternative<op::Conv>(node.op)) model.graph.outputs.push_back(node.outputs[0]);
  }
  engine::Target target = host_target("cpu");
  target.compile.batch = 2;
  engine::Engine engine(model, target, {engine::Task::measure});
  engine.submit(engine::inputs_of({noise(1), noise(2)}));
  engine.collect();
  for (std::size_t i = 0; i < model.graph.outputs.size(); ++i) {
    INFO(model.graph.values[model.graph.outputs[i]].name);
    const Numbers first = engine.read(i, 0, engine::Order::channels_last);
    Numbers change = engine.read(i, 1, engine::Order::channels_last);
    std::transform(change.begin(), change.end(), first.begin(), change.begin(), std::minus<>());
    REQUIRE(rms(first) > 0.05F);
    REQUIRE(rms(first) < 50);
    // It still depends on the picture, unless it follows a mean of it all, which two noise images share.
    if (model.graph.shape(model.graph.outputs[i])[3] > 1) REQUIRE(rms(change) > 0.05F * rms(first));
  }
}

}  // namespace

TEST_CASE("random weights keep every layer alive and pass a few hundred candidates" * needs_data()) {
  const std::vector<std::pair<std::string, std::string>> networks{
      {"architectures/yolov4-tiny.cfg", "160x160"},
      {"architectures/yolov3-tiny_xnor.cfg", "128x128"},
      {"architectures/yolov4.cfg", "96x96"},
      {"models/darknet/yolo-fastest-1.1.cfg", "320x320"},
      {"architectures/enet-coco.cfg", "256x256"},
      {"architectures/mobilenet-ssd.prototxt", "160x160"},
      {"architectures/jacinto-ssd-quantize.prototxt", "256x192"}};
  for (const auto& network : networks) {
    INFO(network.first);
    const Model model = load(data(network.first), formats::LoadOptions::Weights::random, network.second);
    check_alive(model);
    engine::Engine detector(model, host_target("cpu"));
    detector.run(noise(3));
    CHECK(detector.counts().candidates > 100);
    CHECK(detector.counts().candidates < 1000);
  }
}

}  // namespace saccade::test
