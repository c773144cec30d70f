#include "hal/device/backend.h"

#include <fmt/core.h>

#include "saccade/error.h"

namespace saccade::hal {

void Executable::collect_in_place(const ResultReader& reader) {
  std::size_t sample = 0;
  for (SampleResult& result : collect()) reader(sample++, result, {result.boxes.data(), result.boxes.size()});
}

std::unique_ptr<Executable> Backend::compile(const Program& program, const CompileOptions& options) {
  require(options.batch >= 1, "the batch must be at least 1");
  validate(program);
  for (const Operation& operation : program.operations) {
    if (supports(operation)) continue;
    throw InputError(fmt::format("layer '{}' cannot run: the {} backend has no kernel for {}, so use another",
                                 operation.name, choice().kind,
                                 std::visit([](const auto& op) { return op.name(); }, operation.op)));
  }
  return build(program, options);
}

}  // namespace saccade::hal
