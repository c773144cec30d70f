// The first OpenCL device against `reference`. It takes the variables of tests/hal/kernels_test.cpp, but a
// CPU gets only one configuration of each family unless they say otherwise, since PoCL is slow to compile
// them.
#include <array>
#include <cstdlib>
#include <iostream>

#include "hal/backends/opencl/tiling.h"
#include "hal/harness/case.h"
#include "hal/harness/harness.h"
#include "tests/support/support.h"

namespace saccade::hal::opencl {
namespace {

doctest::skip needs_opencl() { return {probe().devices.empty()}; }

int number_in(const char* variable, int otherwise) {
  const char* text = std::getenv(variable);
  return text != nullptr ? std::stoi(text) : otherwise;
}

TEST_CASE("kernels: opencl" * needs_opencl()) {
  const char* families = std::getenv("SACCADE_HARNESS_FAMILIES");
  const int cases = number_in("SACCADE_HARNESS_CASES", probe().devices.front().is_cpu ? 1 : 100);
  harness::Harness harness(
      {cases, number_in("SACCADE_HARNESS_SEED", 1), families != nullptr ? families : ""});
  int ran = 0;
  for (const harness::FamilyReport& report : harness.check(choose_backend({"opencl", Precision::fp16}))) {
    ran += report.configurations;
    for (const std::string& failure : report.failures) FAIL_CHECK(failure);
    if (std::getenv("SACCADE_HARNESS_LIST") == nullptr) continue;
    std::cout << report.family << " x" << report.configurations << ":";
    for (const std::string& kernel : report.kernels) std::cout << " " << kernel;
    std::cout << std::endl;
  }
  CHECK(ran > 0);
}

/// A padded, strided convolution with a residual, whose channels and pixels fill no tile. It is small enough
/// for a simulator.
harness::Case small_convolution(int seed, Type type) {
  harness::Draft draft(seed);
  Conv conv{draft.filled(draft.image(type, 6, 6, 9)),
            draft.image(type, 7, 3, 5),
            draft.filled(draft.image(type, 7, 3, 5)),
            {2, 2, 2, 2, 1, 1}};
  conv.arithmetic = type == Type::i8 ? Arithmetic::int8 : Arithmetic::floating;
  harness::draw_weights(draft, conv);
  draft.add(conv);
  harness::Case test = draft.finish();
  test.options.shuffle = seed;
  return test;
}

TEST_CASE("small convolutions on a gpu" *
          doctest::skip(probe().devices.empty() || probe().devices[0].is_cpu)) {
  const auto reference = make_backend({"reference"}), backend = open_backend({"opencl"});
  int tiled = 0, direct = 0;
  for (int seed = 1; seed <= number_in("SACCADE_HARNESS_CASES", 200); ++seed) {
    const harness::Case test = small_convolution(seed, std::array{Type::f32, Type::i8, Type::f16}[seed % 3]);
    const auto executable = backend->compile(test.program, test.options);
    const std::string kernel = executable->steps().at(0).kernel;
    ++(test::contains(kernel, "direct") ? direct : tiled);
    const std::string fault = harness::compare(
        test, harness::execute(test, *reference, *reference->compile(test.program, test.options), false),
        harness::execute(test, *backend, *executable, false));
    CHECK_MESSAGE(fault.empty(), kernel, ": ", fault);
  }
  CHECK(tiled > 0);
  CHECK(direct > 0);
}

TEST_CASE("auto does not choose OpenCL" * needs_opencl()) {
  CHECK(choose_backend({}, {std::nullopt, GpuProblem::no_device}, 1).kind == "cpu");
}

TEST_CASE("what has no OpenCL kernel is refused by name" * needs_opencl()) {
  harness::Draft draft(1);
  const View values = draft.dense(Type::f32, {1, 1, 1, 4});
  Detect detect{{{{}, values, values}}, 0.5F, {1, 1, 1, 1}};
  detect.suppression.eta = 2;
  draft.add(detect);
  const std::string message =
      test::input_error([&] { open_backend({"opencl"})->compile(draft.program(), {}); });
  CHECK_MESSAGE(test::contains(message, "'op0' cannot run: the opencl backend has no kernel for detect"),
                message);
}

TEST_CASE("tiles suit the device and the layer") {
  Properties large;
  large.compute_units = 132;
  large.max_group = 1024;
  large.local_bytes = 48 << 10;
  large.dedicated_local = true;
  Properties small;
  small.compute_units = 4;
  small.max_group = 64;
  small.local_bytes = 4 << 10;
  const std::vector<Buffer> none;
  const Product wide{std::int64_t{32} * 38 * 38, 256, 512, 9, 1, true}, few_pixels{400, 256, 256, 9, 1, true};

  const Tiling best = rank_tilings(wide, {large, none, false}).front();
  CHECK(!best.is_direct());
  CHECK(best.item_pixels * best.item_vectors * best.lanes == 64);
  const Tiling spread = rank_tilings(few_pixels, {large, none, false}).front();
  CHECK(spread.tile_pixels * spread.tile_channels < best.tile_pixels * best.tile_channels);
  for (const Tiling& tiling : rank_tilings(wide, {small, none, false})) {
    CHECK(tiling.group_size() <= small.max_group);
    CHECK(tiling.is_direct());
  }
}

}  // namespace
}  // namespace saccade::hal::opencl
