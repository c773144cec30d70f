// The harness must catch the faults that kernels really have.
#include "hal/backends/host/launch.h"
#include "hal/harness/case.h"
#include "saccade/error.h"
#include "tests/support/support.h"

namespace saccade::hal::harness {
namespace {

using test::contains;

Outcome outcome_on(const host::Planner& planner, const Case& test) {
  const auto backend = host::make_host_backend({"reference"}, host::one_by_one(planner));
  return execute(test, *backend, *backend->compile(test.program, test.options), false);
}

/// In how many of 12 cases the harness tells `faulty` from the reference.
int caught(const std::function<void(Draft&)>& draw, const host::Planner& faulty) {
  int count = 0;
  for (int seed = 1; seed <= 12; ++seed) {
    Draft draft(seed);
    draw(draft);
    const Case test = draft.finish();
    count += compare(test, outcome_on(host::plan_plain, test), outcome_on(faulty, test)).empty() ? 0 : 1;
  }
  return count;
}

Case copy_of_five_floats() {
  Draft draft(1);
  View wider = draft.dense(Type::f32, {6});
  wider.dims = {5};
  draft.add(Copy{draft.filled(draft.dense(Type::f32, {5})), wider});
  Case test = draft.finish();
  test.options.guards = true;
  return test;
}

template <int kElement>
host::Launch stray_store(const Operation& operation, const host::Context& context) {
  auto* output = static_cast<float*>(context.memory.address(0));
  return {[=, copy = host::plan_plain(operation, context).run](host::Sample& sample) {
    copy(sample);
    output[kElement] = 0;
  }};
}

TEST_CASE("the harness catches a window that is one pixel out, in every precision") {
  const host::Planner shifted = [](const Operation& operation, const host::Context& context) {
    Conv conv = std::get<Conv>(operation.op);
    ++conv.window.pad_left;
    return host::plan_plain({"", conv}, context);
  };
  for (const Type type : {Type::f32, Type::f16, Type::i8})
    CHECK(caught([&](Draft& draft) { draw_first_conv(draft, type); }, shifted) == 12);
}

TEST_CASE("the harness catches INT8 results that are a fraction of a step out") {
  const host::Planner nudged = [](const Operation& operation, const host::Context& context) {
    Conv conv = std::get<Conv>(operation.op);
    for (float& bias : conv.bias) bias += 0.001F;
    return host::plan_plain({"", conv}, context);
  };
  // The others have smooth activations, which are allowed a step.
  CHECK(caught([](Draft& draft) { draw_depthwise(draft, Type::i8); }, nudged) >= 4);
}

TEST_CASE("the harness catches a wrong overlap limit") {
  const host::Planner lenient = [](const Operation& operation, const host::Context& context) {
    Detect detect = std::get<Detect>(operation.op);
    detect.suppression.iou += 0.15F;
    return host::plan_plain({"", detect}, context);
  };
  CHECK(caught(draw_detect, lenient) >= 3);
}

TEST_CASE("the harness catches extras that are read from the wrong anchor") {
  const host::Planner mistaken = [](const Operation& operation, const host::Context& context) {
    Detect detect = std::get<Detect>(operation.op);
    for (HeadLevel& level : detect.levels) level.extras->numbers.strides[1] = 0;
    return host::plan_plain({"", detect}, context);
  };
  CHECK(caught(draw_extras, mistaken) >= 4);
}

TEST_CASE("the harness catches a store beside a view, and the guards one beside a buffer") {
  const Case test = copy_of_five_floats();
  CHECK(contains(compare(test, outcome_on(host::plan_plain, test), outcome_on(stray_store<5>, test)),
                 "outside every output"));
  CHECK_THROWS_WITH_AS(outcome_on(stray_store<-1>, test), "copy_f32_ wrote outside its buffer", Error);
}

TEST_CASE("the crowded heads have 8,000 candidates, and more than the cap") {
  const auto result_of = [](int seed) {
    Draft draft(seed);
    draw_detect(draft);
    return outcome_on(host::plan_plain, draft.finish()).results.front();
  };
  CHECK(result_of(2).candidates == 8000);
  CHECK(result_of(3).candidates > 2 * Suppression().max_candidates);
  CHECK(result_of(8).overflowed);
}

}  // namespace
}  // namespace saccade::hal::harness
