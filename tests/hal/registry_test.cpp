// A device that the project does not have needs only its own class, and a place in the list.
#include "hal/device/registry.h"

#include "hal/backends/cpu/device.h"
#include "hal/harness/case.h"
#include "saccade/error.h"
#include "tests/support/support.h"

namespace saccade::hal {
namespace {

/// The reference without softmax.
class PartialBackend final : public Backend {
 public:
  explicit PartialBackend(BackendChoice choice) : choice_(std::move(choice)) {}
  const BackendChoice& choice() const override { return choice_; }
  bool supports(const Operation& operation) const override {
    return !std::holds_alternative<Softmax>(operation.op);
  }
  Frame upload(const Frame& frame) override { return frame; }

 private:
  std::unique_ptr<Executable> build(const Program& program, const CompileOptions& options) override {
    return make_backend({"reference"})->compile(program, options);
  }

  BackendChoice choice_;
};

struct Accelerator final : Device {
  Offer answer;
  mutable int probes = 0;

  std::vector<std::string> backends() const override { return {"npu"}; }
  Offer offer(const BackendRequest& /*request*/, const Hardware& /*hardware*/) const override {
    ++probes;
    return answer;
  }
  BackendChoice in_fp32(BackendChoice choice) const override { return choice; }
  std::unique_ptr<Backend> open(const BackendChoice& choice) const override {
    return std::make_unique<PartialBackend>(choice);
  }
  bool reads(Memory memory) const override { return memory == Memory::texture; }
  Frame snapshot(const Slot& slot, int /*width*/, int /*height*/) const override { return slot.frame; }
};

TEST_CASE("a new device is named, preferred and passed over like any other") {
  Accelerator npu;
  const Registry registry({&npu, &cpu::device()});
  CHECK(test::input_error([&] { registry.choose({"tpu"}, {}); }) ==
        "backend is \"tpu\", but must be one of auto, npu, cpu, reference");
  CHECK(registry.choose({"cpu"}, {2}).reason == "as requested; 2 threads");
  CHECK(npu.probes == 0);
  CHECK(&registry.reader_of(Memory::texture) == &npu);
  CHECK(&registry.reader_of(Memory::host) == &cpu::device());

  npu.answer = {BackendChoice{"npu"}};
  CHECK(registry.choose({}, {}).kind == "npu");

  npu.answer = {std::nullopt, "there is no NPU"};
  CHECK(registry.choose({}, {2}).reason == "there is no NPU; 2 threads");
  CHECK_THROWS_WITH_AS(registry.choose({"npu"}, {}), "the npu backend cannot run: there is no NPU", Error);
}

TEST_CASE("an operation that a backend lacks is refused by name") {
  const auto refusal = [](void (*draw)(harness::Draft&)) {
    harness::Draft draft(1);
    draw(draft);
    return test::input_error([&] { Accelerator().open({"npu"})->compile(draft.program(), {}); });
  };
  CHECK(refusal(harness::draw_copy).empty());
  CHECK(test::contains(refusal(harness::draw_softmax),
                       "layer 'op0' cannot run: the npu backend has no kernel for softmax"));
}

}  // namespace
}  // namespace saccade::hal
