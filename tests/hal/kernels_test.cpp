// Every backend against `reference`. These variables narrow the search:
//   SACCADE_HARNESS_CASES     configurations for each family (100)
//   SACCADE_HARNESS_SEED      the first seed (1)
//   SACCADE_HARNESS_FAMILIES  a part of the families' names, such as "conv_i8" or "f16"
//   SACCADE_HARNESS_LIST      when set, print the kernels that ran
#include <algorithm>
#include <cstdlib>
#include <iostream>

#include "hal/backends/cpu/dispatch.h"
#include "hal/harness/case.h"
#include "hal/harness/harness.h"
#include "tests/support/support.h"

namespace saccade::hal {
namespace {

using test::needs_gpu;

harness::Harness& shared_harness() {
  static harness::Harness harness([] {
    harness::HarnessOptions options;
    if (const char* text = std::getenv("SACCADE_HARNESS_CASES")) options.configurations = std::atoi(text);
    if (const char* text = std::getenv("SACCADE_HARNESS_SEED")) options.first_seed = std::atoi(text);
    if (const char* text = std::getenv("SACCADE_HARNESS_FAMILIES")) options.families = text;
    return options;
  }());
  return harness;
}

void check_choice(const BackendChoice& choice) {
  constexpr std::size_t kShown = 3;
  int ran = 0;
  for (const harness::FamilyReport& report : shared_harness().check(choice)) {
    ran += report.configurations;
    std::string text =
        std::to_string(report.failures.size()) + " of " + std::to_string(report.configurations);
    for (std::size_t i = 0; i < report.failures.size() && i < kShown; ++i) text += "\n" + report.failures[i];
    if (!report.failures.empty()) FAIL_CHECK(text);
    if (std::getenv("SACCADE_HARNESS_LIST") == nullptr || report.configurations == 0) continue;
    std::cout << report.family << " x" << report.configurations << ":";
    for (const std::string& kernel : report.kernels) std::cout << " " << kernel;
    std::cout << std::endl;
  }
  CHECK(ran > 0);
}

void check_gpu(const std::optional<std::string>& backend, Precision precision, int as_sm = 0) {
  check_choice(choose_backend({backend, precision, as_sm}, probe_gpu(0), 1));
}

doctest::skip needs_cpu(const std::string& set) {
  const std::vector<std::string> sets = cpu::instruction_sets();
  return {std::find(sets.begin(), sets.end(), set) == sets.end()};
}

/// The harness allows smooth activations a step. With a fused multiply-add, the cpu backend needs none.
void check_smooth_activations_are_exact() {
  for (const Activation::Kind kind : {Activation::logistic, Activation::silu, Activation::mish}) {
    harness::Draft draft(kind);
    const View input = draft.filled(draft.dense(Type::f32, {5000}), [&] { return draft.real(-25, 25); });
    draft.add(Unary{input, draft.dense(Type::f32, {5000}), UnaryKind::activation, {kind}});
    const harness::Case test = draft.finish();
    const auto outcome_on = [&](const char* backend_name) {
      const auto backend = make_backend({backend_name});
      return harness::execute(test, *backend, *backend->compile(test.program, test.options), false);
    };
    const std::string fault = harness::compare(test, outcome_on("reference"), outcome_on("cpu"));
    CHECK_MESSAGE(fault.empty(), fault);
  }
}

void check_cpu(const std::string& set) {
  setenv("SACCADE_CPU", set.c_str(), 1);
  check_choice(choose_backend({"cpu"}, {}, 1));
  if (set != "sse2") check_smooth_activations_are_exact();
  unsetenv("SACCADE_CPU");
}

TEST_CASE("kernels: cpu on three threads") { check_choice(choose_backend({"cpu"}, {}, 3)); }
#if defined(__x86_64__)
TEST_CASE("kernels: cpu sse2" * needs_cpu("sse2")) { check_cpu("sse2"); }
TEST_CASE("kernels: cpu avx2" * needs_cpu("avx2")) { check_cpu("avx2"); }
TEST_CASE("kernels: cpu avx-vnni" * needs_cpu("avx-vnni")) { check_cpu("avx-vnni"); }
TEST_CASE("kernels: cpu avx512" * needs_cpu("avx512")) { check_cpu("avx512"); }
TEST_CASE("kernels: cpu avx512-vnni" * needs_cpu("avx512-vnni")) { check_cpu("avx512-vnni"); }
#elif defined(__aarch64__)
TEST_CASE("kernels: cpu neon" * needs_cpu("neon")) { check_cpu("neon"); }
TEST_CASE("kernels: cpu neon-dot" * needs_cpu("neon-dot")) { check_cpu("neon-dot"); }
#endif

TEST_CASE("kernels: gpu cuda fp32" * needs_gpu()) { check_gpu("cuda", Precision::fp32); }
TEST_CASE("kernels: gpu cuda fp16" * needs_gpu(53)) { check_gpu("cuda", Precision::fp16); }
TEST_CASE("kernels: gpu dp4a" * needs_gpu(70)) { check_gpu("dp4a", Precision::int8); }
TEST_CASE("kernels: gpu tensor-core int8" * needs_gpu(72)) { check_gpu("tensor-core", Precision::int8); }
TEST_CASE("kernels: gpu tensor-core fp16" * needs_gpu(70)) { check_gpu("tensor-core", Precision::fp16); }
TEST_CASE("kernels: gpu cudnn" * needs_gpu()) { check_gpu("cudnn", Precision::fp16); }
TEST_CASE("kernels: gpu as sm_53" * needs_gpu(53)) { check_gpu(std::nullopt, Precision::int8, 53); }
TEST_CASE("kernels: gpu as sm_61" * needs_gpu(61)) { check_gpu(std::nullopt, Precision::int8, 61); }
TEST_CASE("kernels: gpu as sm_72" * needs_gpu(72)) { check_gpu(std::nullopt, Precision::int8, 72); }
TEST_CASE("kernels: gpu as sm_75" * needs_gpu(75)) { check_gpu(std::nullopt, Precision::int8, 75); }
TEST_CASE("kernels: gpu as sm_87" * needs_gpu(87)) { check_gpu(std::nullopt, Precision::int8, 87); }

}  // namespace
}  // namespace saccade::hal
