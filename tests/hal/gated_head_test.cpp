// The harness shows that gated heads give the reference's boxes. This shows that its heads are in fact gated.
#include "hal/harness/case.h"
#include "tests/support/support.h"

namespace saccade::hal {
namespace {

/// For each of the head's layers in the order of running: E where it runs everywhere, G for the gate, and d
/// where it is deferred.
std::string schedule_of(int seed) {
  harness::Draft draft(seed);
  harness::draw_head_layers(draft);
  std::string letters;
  for (const Step& step : make_backend({"cpu"})->compile(draft.program(), {})->steps()) {
    const std::string ending = step.kernel.substr(step.kernel.rfind('_'));
    if (ending != "_screened") letters += ending == "_gated" ? 'd' : ending == "_gate" ? 'G' : 'E';
  }
  return letters;
}

TEST_CASE("the cpu backend defers what only the live cells of a head need") {
  CHECK(test::contains(schedule_of(1), "EEGddd"));   // Half of the joined layer and the class branch stay.
  CHECK(test::contains(schedule_of(2), "EEGdddd"));  // The branch with objectness stays.
  CHECK(test::contains(schedule_of(3), "EGd"));      // The last layer's objectness filters stay.
}

}  // namespace
}  // namespace saccade::hal
