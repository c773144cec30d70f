#include "runtime/load/option_table.h"

#include "tests/support/support.h"

namespace saccade::load {
namespace {

/// Options with only this one set.
ModelOptions with_only(const Option& option) {
  ModelOptions options;
  const auto* choice = std::get_if<rule::Choice>(&option.rule);
  const auto* integer = std::get_if<rule::Integer>(&option.rule);
  const std::string number = integer != nullptr ? std::to_string(integer->most) : "1";
  option.set({choice != nullptr ? choice->names.back() : number}, options);
  return options;
}

TEST_CASE("options: each row has a member of its own, which a reload compares and a card supplies") {
  for (const Option& option : option_table()) {
    INFO(std::string(option.name));
    const ModelOptions options = with_only(option);
    check_options(options);
    CHECK(!same_options(options, {}));
    CHECK(same_options(over({}, options), options));
    for (const Option& other : option_table()) {
      if (&other == &option) continue;
      ModelOptions both = options;
      std::visit([&](const auto& kind) { both.*kind.member = {}; }, other.rule);
      CHECK(same_options(both, options));
    }
  }
}

TEST_CASE("options: the library refuses what the command line does, before it reads a file") {
  ModelOptions options;
  options.model = "absent.onnx";
  options.gpu = 256;
  CHECK(test::input_error([&] { const Detector detector(options); }) ==
        "gpu should be a whole number from 0 to 255, not '256'");
  options.gpu.reset();
  options.scale = {1, 0, 1};
  CHECK(test::contains(test::input_error([&] { const Detector detector(options); }), "scale should be"));
}

}  // namespace
}  // namespace saccade::load
