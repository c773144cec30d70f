// What the harness cannot check, since it trusts it: the reference, the arena, the threads and the
// validation.
#include <algorithm>
#include <cmath>

#include "hal/backends/host/launch.h"
#include "hal/harness/case.h"
#include "saccade/error.h"
#include "tests/support/support.h"

namespace saccade::hal {
namespace {

using test::contains;

std::unique_ptr<Executable> compile(const Program& program, int batch = 1) {
  return make_backend({"reference"})->compile(program, {batch});
}

View add_dense(Program& program, Type type, const std::vector<std::int64_t>& dims) {
  View view{static_cast<int>(program.buffers.size()), type, 0, dims, dims};
  std::int64_t size = 1;
  for (std::size_t axis = dims.size(); axis-- > 0; size *= dims[axis]) view.strides[axis] = size;
  program.buffers.push_back({size * size_of(type), nullptr, true});
  return view;
}

/// Convolves one row of three INT8 codes, whose zero point is 5, with a window of three and padding.
std::vector<float> convolve_row(Arithmetic arithmetic, const std::vector<std::int8_t>& codes) {
  Program program;
  Conv conv{add_dense(program, Type::i8, {1, 1, 1, 3}),
            add_dense(program, Type::f32, {1, 1, 1, 3}),
            {},
            {1, 3, 1, 1, 0, 1},
            1,
            arithmetic};
  conv.input.scale = {0.5F};
  conv.input.zero_point = {5};
  conv.codes = std::make_shared<const std::vector<std::int8_t>>(codes);
  conv.weights = std::make_shared<const std::vector<float>>(codes.begin(), codes.end());
  program.operations.push_back({"conv", conv});
  const auto executable = compile(program);
  const std::int8_t input[] = {9, 5, -1};
  std::vector<float> output(3);
  executable->write(0, 0, input);
  executable->run(1);
  executable->read(1, 0, output.data());
  return output;
}

TEST_CASE("each arithmetic pads as it is defined to") {
  CHECK(convolve_row(Arithmetic::floating, {1, 2, 3}) == std::vector<float>{4, -7, -6});  // 0 | 2 0 -3 | 0
  CHECK(convolve_row(Arithmetic::int8, {1, 2, 3}) == std::vector<float>{38, 16, 18});     // 5 | 9 5 -1 | 5
  CHECK(convolve_row(Arithmetic::binary, {1, 1, -1}) == std::vector<float>{1, 1, -1});    // - | + - - | -
}

TEST_CASE("suppression is greedy, within a class, and the earlier of equals wins") {
  Program program;
  HeadLevel level{
      {}, add_dense(program, Type::f32, {1, 1, 4, 4}), add_dense(program, Type::f32, {1, 1, 4, 2})};
  program.operations.push_back({"detect", Detect{{level}, 0.25F, {1, 1}, {}}});
  // The second overlaps the first and the third; once it has gone, the third stays.
  const float boxes[] = {0, 0, 10, 10, 3, 0, 13, 10, 6, 0, 16, 10, 0, 0, 10, 10};
  const float scores[] = {0.9F, 0.25F, 0.9F, 0, 0.5F, 0, 0, 0.7F};
  const auto executable = compile(program);
  executable->write(0, 0, boxes);
  executable->write(1, 0, scores);
  const SampleResult result = executable->run(1).front();
  CHECK(result.candidates == 4);
  std::vector<float> found;
  for (const Box& box : result.boxes)
    found.insert(found.end(), {box.x1, box.score, static_cast<float>(box.class_id)});
  CHECK(found == std::vector<float>{0, 0.9F, 0, 0, 0.7F, 1, 6, 0.5F, 0});
  std::vector<int> anchors;
  for (const Box& box : result.boxes) anchors.push_back(box.anchor);
  CHECK(anchors == std::vector<int>{0, 3, 2});
}

TEST_CASE("FP16 holds every one of its values, and rounds ties to even") {
  int wrong = 0;
  for (std::uint16_t bits = 0; bits < 0x7BFF; ++bits) {
    const float value = half_to_float(bits), tie = (value + half_to_float(bits + 1)) / 2;
    wrong += float_to_half(value) != bits || float_to_half(-value) != (bits | 0x8000) ||
             float_to_half(tie) != bits + bits % 2 || float_to_half(std::nextafter(tie, 0.F)) != bits;
  }
  CHECK(wrong == 0);
  CHECK(half_to_float(1) == std::ldexp(1.F, -24));
  CHECK(half_to_float(float_to_half(65519.F)) == 65504.F);
  CHECK(std::isinf(half_to_float(float_to_half(65520.F))));
  CHECK(std::isnan(half_to_float(float_to_half(NAN))));
}

TEST_CASE("the arena shares memory only between blocks that are never alive together") {
  CHECK(lower::plan_arena({{1000, 0, 1}, {500, 1, 2}, {1000, 2, 3}}).bytes == 1024 + 512);
  harness::Random random(7);
  std::vector<lower::Block> blocks(200);
  for (lower::Block& block : blocks) {
    block.bytes = random.between(1, 5000);
    block.first = random.between(0, 60);
    block.last = block.first + random.between(0, 9);
  }
  const lower::Arena arena = lower::plan_arena(blocks);
  int faults = 0;
  for (std::size_t a = 0; a < blocks.size(); ++a) {
    faults +=
        arena.offsets[a] % lower::kArenaAlignment != 0 || arena.offsets[a] + blocks[a].bytes > arena.bytes;
    for (std::size_t b = 0; b < a; ++b)
      faults += blocks[a].first <= blocks[b].last && blocks[b].first <= blocks[a].last &&
                arena.offsets[a] < arena.offsets[b] + blocks[b].bytes &&
                arena.offsets[b] < arena.offsets[a] + blocks[a].bytes;
  }
  CHECK(faults == 0);
}

TEST_CASE("the pool runs each index once, job after job") {
  host::ThreadPool pool(5);
  int faults = 0;
  for (int job = 0; job < 2000; ++job) {
    std::vector<std::atomic<int>> runs(job % 40);
    pool.run(job % 40, [&](std::int64_t index, int /*thread*/) { ++runs[index]; });
    faults += std::any_of(runs.begin(), runs.end(), [](const std::atomic<int>& count) { return count != 1; });
  }
  CHECK(faults == 0);
}

TEST_CASE("a program that a kernel could not trust is refused by name") {
  const auto refusal = [](const std::function<void(Copy&)>& spoil) {
    Program program;
    Copy copy{add_dense(program, Type::f32, {2, 3}), add_dense(program, Type::f32, {2, 3})};
    spoil(copy);
    program.operations.push_back({"mine", copy});
    return test::input_error([&] { compile(program); });
  };
  CHECK(refusal([](Copy&) {}).empty());
  CHECK(refusal([](Copy& op) { op.input.offset = 1; }) ==
        "layer 'mine' cannot run: a tensor lies outside its buffer");
  CHECK(contains(refusal([](Copy& op) { op.output.strides[0] = -3; }), "outside its buffer"));
  CHECK(contains(refusal([](Copy& op) {
                   op.input.dims = {3, 1}, op.input.strides = {1, 1};
                 }),
                 "shapes differ"));
  CHECK(contains(refusal([](Copy& op) { op.input.dims = {1 << 30, 1 << 30}; }), "too large"));
  CHECK(contains(refusal([](Copy& op) { op.input.type = Type::i8; }), "scale"));
}

TEST_CASE("a batch that cannot fit says what would") {
  Program program;
  add_dense(program, Type::f32, {1 << 20});
  std::string message;
  try {
    compile(program, 1 << 22);
  } catch (const std::exception& error) {
    message = error.what();
  }
  CHECK(contains(message, "the largest batch that fits is"));
}

TEST_CASE("a snapshot is upright RGB") {
  const std::uint8_t two_pixels[] = {10, 20, 30, 40, 50, 60};
  Frame frame{2, 1, PixelFormat::bgr, {{two_pixels, 6}}};
  frame.rotation = 270;
  const Frame copy = snapshot(frame, 1, 2);
  const auto* bytes = static_cast<const std::uint8_t*>(copy.planes[0].data);
  CHECK(std::vector<int>(bytes, bytes + 6) == std::vector<int>{60, 50, 40, 30, 20, 10});
}

}  // namespace
}  // namespace saccade::hal
