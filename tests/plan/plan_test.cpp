// The planner: which tensors it copies, and that sharing buffers changes no number.
#include <algorithm>
#include <random>

#include "runtime/graph/builder.h"
#include "runtime/load/load.h"
#include "tests/graph/models.h"
#include "tests/support/support.h"

namespace saccade {
namespace {

using Numbers = std::vector<float>;

engine::Target reference(bool int8 = true) {
  hal::BackendChoice choice;
  choice.kind = "reference";
  engine::Target target{hal::make_backend(choice), int8, {}};
  target.compile.guards = true;
  return target;
}

/// Builds a graph of small images, and works out each value's numbers by plain row-major loops as it goes.
/// They are all small multiples of a power of two, so no order of summing can change them.
class Example {
 public:
  static constexpr std::int64_t kSide = 2, kArea = kSide * kSide;

  explicit Example(unsigned seed = 1) : random_(seed) {
    Numbers numbers(3 * kArea);
    for (float& number : numbers) number = static_cast<float>(pick(17) - 8);
    input = record(builder_.input("input", {1, 3, kSide, kSide}), numbers);
  }

  int pick(std::size_t count) { return static_cast<int>(random_() % count); }
  std::int64_t channels(ValueId value) const { return model.graph.shape(value)[1]; }

  /// Each filter is the difference of two channels, clipped.
  ValueId conv(ValueId x, int filters) {
    Numbers weights(filters * channels(x)), numbers;
    for (int filter = 0; filter < filters; ++filter) {
      const int plus = pick(channels(x)), minus = pick(channels(x));
      weights[filter * channels(x) + plus] += 1;
      weights[filter * channels(x) + minus] -= 1;
      for (int at = 0; at < kArea; ++at)
        numbers.push_back(
            std::clamp(expected[x][plus * kArea + at] - expected[x][minus * kArea + at], -9.F, 9.F));
    }
    op::Conv op{filters, 1, {}, {}, share(weights), Numbers(filters), {hal::Activation::clip, -9, 9}};
    return record(builder_.add("conv", op, {x}), numbers);
  }

  ValueId split(ValueId x, std::int64_t first, std::int64_t count) {
    const Numbers numbers(expected[x].begin() + first * kArea, expected[x].begin() + (first + count) * kArea);
    return record(builder_.slice("split", x, 1, first, first + count), numbers);
  }

  ValueId concat(const std::vector<ValueId>& parts) {
    Numbers numbers;
    for (const ValueId part : parts)
      numbers.insert(numbers.end(), expected[part].begin(), expected[part].end());
    return record(builder_.add("concat", op::Concat{1}, parts), numbers);
  }

  /// ShuffleNet's, of two groups.
  ValueId shuffle(ValueId x) {
    const std::int64_t half = channels(x) / 2;
    Numbers numbers;
    for (std::int64_t i = 0; i < 2 * half * kArea; ++i)
      numbers.push_back(expected[x][(i / kArea % 2 * half + i / kArea / 2) * kArea + i % kArea]);
    const ValueId grouped = builder_.reshape("group", x, {1, 2, half, kSide, kSide});
    const ValueId swapped = builder_.add("swap", op::Transpose{{0, 2, 1, 3, 4}}, {grouped});
    return record(builder_.reshape("shuffle", swapped, {1, 2 * half, kSide, kSide}), numbers);
  }

  /// Call it before anything reads the value. Every encoding holds the numbers exactly.
  void quantise(ValueId value, bool vary) {
    Quantisation quantisation;
    for (std::int64_t channel = 0; channel < channels(value); ++channel) {
      quantisation.scale.push_back(vary && pick(2) == 0 ? 0.25F : 0.5F);
      quantisation.zero_point.push_back(static_cast<std::int8_t>(vary ? pick(21) - 10 : 3));
    }
    model.graph.values[value].quantisation = quantisation;
  }

  /// The numbers that the plan copies, with `last` read by a convolution. Checks the result too.
  std::int64_t copied(const std::vector<ValueId>& last) {
    for (const ValueId value : last) model.graph.outputs.push_back(conv(value, 64));
    check();
    std::int64_t numbers = 0;
    for (const hal::Operation& operation :
         plan::plan_model(model, {true, false, true, false}).program.operations)
      if (const auto* copy = std::get_if<hal::Copy>(&operation.op))
        numbers += hal::element_count(copy->output);
    return numbers / kArea;
  }

  void check() {
    engine::Engine engine(model, reference(), {engine::Task::infer});
    const std::vector<Numbers> outputs = test::outputs_of(engine, expected[input]);
    for (std::size_t i = 0; i < model.graph.outputs.size(); ++i)
      CHECK(outputs.at(i) == expected[model.graph.outputs[i]]);
  }

  Model model;
  ValueId input;
  std::vector<Numbers> expected;

 private:
  ValueId record(ValueId value, Numbers numbers) {
    expected.resize(value + 1);
    expected[value] = std::move(numbers);
    return value;
  }

  std::mt19937 random_;
  GraphBuilder builder_{model.graph};
};

TEST_CASE("plan: a split whose halves meet again in a concat, as in C2f, is not copied") {
  Example e;
  const ValueId both = e.conv(e.input, 32), left = e.split(both, 0, 16), right = e.split(both, 16, 16);
  CHECK(e.copied({e.concat({left, right, e.conv(right, 16)})}) == 0);
}

TEST_CASE("plan: nested and overlapping concats share one buffer") {
  Example e;
  const ValueId a = e.conv(e.input, 16), b = e.conv(a, 32), ab = e.concat({a, b}), c = e.conv(ab, 16);
  CHECK(e.copied({e.concat({ab, c}), e.concat({a, b, c, e.conv(c, 8)}), e.concat({e.conv(c, 4), a})}) == 0);
}

TEST_CASE("plan: a tensor that ends two concats, as in yolov4-tiny, is not copied") {
  Example e;
  const ValueId a = e.conv(e.input, 32), b = e.conv(a, 32);
  CHECK(e.copied({e.concat({a, b}), e.concat({e.conv(b, 16), b})}) == 0);
}

TEST_CASE("plan: where two tensors want one place, the smaller is copied") {
  Example e;
  const ValueId small = e.conv(e.input, 8), large = e.conv(e.input, 32);
  e.model.graph.outputs = {e.concat({small, large}), e.concat({large, small})};  // so their order is fixed
  CHECK(e.copied({}) == 8);
}

TEST_CASE("plan: a misaligned part is copied, unless another order aligns it") {
  Example e;
  SUBCASE("neither order") { CHECK(e.copied({e.concat({e.conv(e.input, 7), e.conv(e.input, 5)})}) == 5); }
  SUBCASE("the other order") { CHECK(e.copied({e.concat({e.conv(e.input, 7), e.conv(e.input, 8)})}) == 0); }
  SUBCASE("a split") { CHECK(e.copied({e.split(e.conv(e.input, 16), 3, 6)}) == 6); }
}

TEST_CASE("plan: random graphs of views give the numbers of plain loops") {
  for (unsigned seed = 0; seed < 300; ++seed) {
    CAPTURE(seed);
    Example e(seed);
    std::vector<ValueId> values{e.conv(e.input, 32)};
    const auto any = [&] { return values[e.pick(values.size())]; };
    for (int step = 0; step < 14; ++step) {
      const ValueId x = any();
      const std::int64_t unit = e.channels(x) >= 32 && e.pick(4) != 0 ? 16 : 1, units = e.channels(x) / unit;
      const int kind = e.channels(x) > 200 ? 0 : e.pick(8), first = e.pick(units);
      if (kind < 2)
        values.push_back(e.conv(x, e.pick(4) == 0 ? 1 + e.pick(20) : 16 << e.pick(2)));
      else if (kind < 4)
        values.push_back(e.split(x, first * unit, (1 + e.pick(units - first)) * unit));
      else if (kind == 4 && e.channels(x) % 2 == 0)
        values.push_back(e.shuffle(x));
      else
        values.push_back(e.concat(kind == 5 ? std::vector{x, any(), any()} : std::vector{any(), x}));
      if (seed % 3 != 0 && e.pick(8) != 0) e.quantise(values.back(), seed % 3 == 1 && e.pick(3) == 0);
    }
    for (const ValueId value : values)
      e.model.graph.outputs.push_back(e.pick(5) == 0 ? value : e.conv(value, 24));
    e.check();
  }
}

TEST_CASE("plan: a quantised convolution means the same in floating point, padding included") {
  Model model;
  GraphBuilder builder(model.graph);
  const ValueId input = builder.input("input", {1, 4, 3, 3});
  const Quantisation scales{{0.5F, 0.25F, 1, 2}, {-20, 7, 0, 55}};
  model.graph.values[input].quantisation = scales;
  std::mt19937 random(1);
  std::vector<std::int8_t> codes(6 * 9 * 2);
  for (std::int8_t& code : codes) code = static_cast<std::int8_t>(random());
  op::Conv conv{6, 2, {3, 3, 1, 1, 1, 1}, {1, 1}, nullptr, Numbers(6)};
  conv.int8 = {
      std::make_shared<const std::vector<std::int8_t>>(codes), {1, 2, 3, 4, 5, 6}, {6, 5, 4, 3, 2, 1}};
  model.graph.outputs = {builder.add("conv", conv, {input})};
  Numbers numbers;
  for (int i = 0; i < 36; ++i) numbers.push_back(static_cast<float>(random() % 50) * scales.scale[i / 9]);

  std::vector<Numbers> results;
  for (const bool int8 : {true, false}) {
    engine::Engine engine(model, reference(int8), {engine::Task::infer});
    results.push_back(test::outputs_of(engine, numbers).at(0));
    CHECK(engine.precision() == (int8 ? "int8" : "fp32"));
  }
  CHECK(results[0] == results[1]);
}

TEST_CASE("plan: in FP16, what follows the last convolution stays FP32") {
  Example e;
  const ValueId last = e.conv(e.conv(e.input, 8), 8);
  e.model.graph.outputs = {e.shuffle(last)};
  const hal::Program program = plan::plan_model(e.model, {true, true, true, false}).program;
  const auto& conv = std::get<hal::Conv>(program.operations.at(2).op);
  CHECK(conv.input.type == hal::Type::f16);
  CHECK(conv.output.type == hal::Type::f32);
  CHECK(std::get<hal::Preprocess>(program.operations[0].op).output.strides[3] == 4);
}

TEST_CASE("plan: in FP16, float convolutions share one widened copy of an INT8 image") {
  Example e;
  const ValueId x = e.conv(e.input, 16);
  e.quantise(x, true);
  e.model.graph.outputs = {e.conv(x, 8), e.conv(x, 4)};
  const hal::Program program = plan::plan_model(e.model, {true, true, true, false}).program;
  REQUIRE(program.operations.size() == 5);
  const hal::View& wide = std::get<hal::Copy>(program.operations[2].op).output;
  CHECK(wide.type == hal::Type::f16);
  CHECK(std::get<hal::Conv>(program.operations[3].op).input.buffer == wide.buffer);
  CHECK(std::get<hal::Conv>(program.operations[4].op).input.buffer == wide.buffer);
}

TEST_CASE("plan: the YOLO networks need no copies" * test::needs_data()) {
  for (const char* name :
       {"architectures/yolov3-tiny.cfg", "architectures/yolov3-spp.cfg", "architectures/yolov4-tiny.cfg",
        "architectures/yolov4.cfg", "models/onnx/yolov8n.onnx"}) {
    ModelOptions options;
    options.model = test::data(name);
    formats::LoadOptions load;
    load.weights = formats::LoadOptions::Weights::optional;
    for (const hal::Operation& operation :
         plan::plan_model(load::load_model(options, load), {true, true}).program.operations)
      CHECK_MESSAGE(!std::holds_alternative<hal::Copy>(operation.op), options.model, ": ", operation.name);
  }
}

}  // namespace
}  // namespace saccade
