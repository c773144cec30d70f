#include "hal/harness/case.h"

namespace saccade::hal::harness {
namespace {

std::vector<SampleResult> launch(const Case& test, Backend& backend, Executable& executable, bool twice) {
  const int samples = static_cast<int>(test.contents.size());
  if (test.slots.empty()) {
    if (twice) executable.run(samples);
    return executable.run(samples);
  }
  std::vector<Slot> slots = test.slots;
  for (Slot& slot : slots)
    if (slot.frame.width % 2 == 0) slot.frame = backend.upload(slot.frame);
  if (twice) executable.submit({slots.rbegin(), slots.rend()});
  executable.submit(slots);
  if (twice) executable.collect();
  return executable.collect();
}

}  // namespace

Outcome execute(const Case& test, Backend& backend, Executable& executable, bool twice) {
  Outcome outcome{test.contents, {}};
  const auto for_each_external = [&](const auto& move) {
    for (int sample = 0; sample < static_cast<int>(outcome.contents.size()); ++sample)
      for (int buffer = 0; buffer < static_cast<int>(test.program.buffers.size()); ++buffer)
        if (test.program.buffers[buffer].external)
          move(buffer, sample, outcome.contents[sample][buffer].data());
  };
  for_each_external([&](int buffer, int sample, void* bytes) { executable.write(buffer, sample, bytes); });
  outcome.results = launch(test, backend, executable, twice);
  for_each_external([&](int buffer, int sample, void* bytes) { executable.read(buffer, sample, bytes); });
  return outcome;
}

}  // namespace saccade::hal::harness
