// CUDA's kernel for large matrix products is portable, so it is tested here even without a GPU.
#include "hal/lower/matmul_tiles.h"

#include "hal/backends/host/launch.h"
#include "hal/harness/case.h"
#include "tests/support/support.h"

namespace saccade::hal {
namespace {

host::Launch plan_tiles(const Operation& operation, const host::Context& context) {
  const auto run =
      [bound = lower::bind_tiles(std::get<MatMul>(operation.op), context.memory)](host::Sample& sample) {
        for (std::int64_t i = 0; i < bound.count; ++i) bound.kernel(sample.index, i);
      };
  return {run, "tiles", "scalar"};
}

void check_tiles(Backend& backend, std::int64_t matrices) {
  int ran = 0;
  for (int seed = 1; seed <= 24; ++seed) {
    harness::Draft draft(seed);
    const std::int64_t rows = draft.pick({8, 16, 24}), columns = draft.pick({8, 16, 40}),
                       depth = draft.between(1, 20);
    const harness::Dims right{matrices, depth, columns};
    const MatMul product{
        draft.filled(draft.tensor(Type::f32, {matrices, rows, depth})),
        draft.filled(seed % 2 == 0 ? draft.dense(Type::f32, right) : draft.tensor(Type::f32, right)),
        draft.dense(Type::f32, {matrices, rows, columns})};
    if (!lower::has_tiles(product)) continue;
    draft.add(product);
    draft.allow(harness::kFloatTolerance);
    const harness::Case test = draft.finish();
    const auto reference = make_backend({"reference"});
    const auto executable = backend.compile(test.program, test.options);
    CHECK(executable->steps().at(0).kernel == "matmul_f32_tiles");
    const std::string fault = harness::compare(
        test, harness::execute(test, *reference, *reference->compile(test.program, test.options), false),
        harness::execute(test, backend, *executable, false));
    CHECK_MESSAGE(fault.empty(), fault);
    ++ran;
  }
  CHECK(ran >= 12);
}

TEST_CASE("matrix products in tiles, on the host") {
  check_tiles(*host::make_host_backend({}, host::one_by_one(plan_tiles)), 3);
}

TEST_CASE("matrix products in tiles, on the gpu" * test::needs_gpu()) {
  constexpr int kEnoughForTiles = 2048;
  check_tiles(*open_backend({"cuda", Precision::fp32}), kEnoughForTiles);
}

}  // namespace
}  // namespace saccade::hal
