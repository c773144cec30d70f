#include "hal/backends/cpu/device.h"

#include <fmt/core.h>

#include "hal/backends/cpu/plan.h"
#include "hal/frames/layout.h"
#include "saccade/error.h"

namespace saccade::hal::cpu {
namespace {

constexpr char kFast[] = "cpu", kReference[] = "reference";

class Processor final : public Device {
 public:
  std::vector<std::string> backends() const override { return {kFast, kReference}; }

  Offer offer(const BackendRequest& request, const Hardware& /*hardware*/) const override {
    const bool named = request.kind.has_value(), wants_fp16 = request.precision == Precision::fp16;
    BackendChoice choice{request.kind.value_or(kFast)};
    if (request.as_sm != 0) throw InputError("as-sm needs a GPU backend, not " + choice.kind);
    choice.threads = request.threads;
    choice.fp16 = wants_fp16 && choice.kind == kReference;
    choice.reason = fmt::format("{}{} thread{}", named ? "as requested; " : "", choice.threads,
                                choice.threads == 1 ? "" : "s");
    if (wants_fp16 && !choice.fp16) choice.reason += "; FP16 runs as FP32";
    return {choice};
  }

  BackendChoice in_fp32(BackendChoice choice) const override {
    choice.int8 = choice.fp16 = false;
    return choice;
  }

  std::unique_ptr<Backend> open(const BackendChoice& choice) const override {
    if (choice.kind == kReference) return host::make_host_backend(choice, host::one_by_one(host::plan_plain));
    return host::make_host_backend(choice, lower_program);
  }

  bool reads(Memory memory) const override { return memory == Memory::host; }

  Frame snapshot(const Slot& slot, int width, int height) const override {
    const Source source = frames::make_source(slot, {0, 0, width, height});
    const auto pixels = std::make_shared<std::vector<std::uint8_t>>(std::size_t{3} * width * height);
    sample_rgb(source, pixels->data());
    Frame copy{width, height, PixelFormat::rgb, {{pixels->data(), 3 * width}}};
    copy.owner = pixels;
    return copy;
  }
};

}  // namespace

const Device& device() {
  static const Processor processor;
  return processor;
}

}  // namespace saccade::hal::cpu
