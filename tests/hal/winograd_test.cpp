// INT8 Winograd wraps its sums, so it is tried where they are largest. The harness's sums are far smaller.
#include <algorithm>
#include <cstdlib>

#include "hal/harness/case.h"
#include "tests/support/support.h"

namespace saccade::hal {
namespace {

constexpr int kSide = 16, kOutputs = 16;

/// Every input is -128. Even filters are all -128, and odd ones all 127. Returns the kernel's name.
std::string check_extremes(int inputs) {
  Program program;
  Conv conv{add_image(program, Type::i8, inputs, kSide, kSide),
            add_image(program, Type::f32, kOutputs, kSide, kSide),
            {},
            {3, 3, 1, 1, 1, 1},
            1,
            Arithmetic::int8};
  conv.input.scale = {1};
  conv.input.zero_point = {-128};
  std::vector<std::int8_t> codes;
  for (int k = 0; k < kOutputs; ++k)
    codes.resize(codes.size() + std::size_t{9} * inputs, k % 2 == 0 ? -128 : 127);
  conv.codes = std::make_shared<const std::vector<std::int8_t>>(codes);
  program.operations.push_back({"conv", conv});
  for (Buffer& buffer : program.buffers) buffer.external = true;

  const auto executable = make_backend({"cpu"})->compile(program, {});
  executable->write(0, 0, std::vector<std::int8_t>(program.buffers[0].bytes, -128).data());
  executable->run(1);
  std::vector<float> sums(element_count(conv.output));
  executable->read(1, 0, sums.data());
  int wrong = 0;
  for (std::size_t i = 0; i < sums.size(); ++i)
    wrong += sums[i] == static_cast<float>(9 * inputs * -128 * (i % 2 == 0 ? -128 : 127)) ? 0 : 1;
  CHECK(wrong == 0);
  return executable->steps().front().kernel;
}

TEST_CASE("INT8 Winograd is exact up to the largest sums that it takes, and takes no larger") {
#ifdef __x86_64__
  setenv("SACCADE_CPU", "sse2", 1);
#else
  setenv("SACCADE_CPU", "neon", 1);
#endif
  CHECK(check_extremes(227) == "conv_i8_winograd");
  CHECK(check_extremes(228) != "conv_i8_winograd");
  unsetenv("SACCADE_CPU");
}

}  // namespace
}  // namespace saccade::hal
