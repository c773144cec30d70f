// saccade doctor: what this machine is, and what stands in the way of using it.
#include <fmt/core.h>

#include <memory>

#include "cli/support/command.h"
#include "cli/support/progress.h"
#include "pipelines/core/standard_output.h"
#include "pipelines/doctor/report.h"

namespace saccade::cli::doctor_command {
namespace {

struct Arguments {
  bool json = false;
  bool self_test = false;
  int gpu = 0;
};

int examine(const Arguments& arguments) {
  if (arguments.gpu < 0) throw InputError("--gpu counts from 0");
  reserve_standard_output();
  doctor::Report report{SACCADE_VERSION, doctor::survey(hal::probe_gpu(arguments.gpu), arguments.gpu)};
  report.findings = doctor::findings_of(report.survey);
  if (arguments.self_test) {
    Progress progress;
    report.checks =
        doctor::self_test(report.survey, [&](const std::string& what, std::int64_t done, std::int64_t total) {
          progress.update(what, done, total);
        });
  }
  write_results(arguments.json ? doctor::to_json(report) : doctor::to_text(report));
  return doctor::is_healthy(report) ? 0 : 1;
}

void define(Command& command) {
  const auto arguments = std::make_shared<Arguments>();
  command.option("--json", &arguments->json, "Print JSON");
  command.option("--self-test", &arguments->self_test,
                 "Also check the kernels and the way from the decoder to them");
  command.option("--gpu", &arguments->gpu, "Which GPU, counting from 0");
  command.run([arguments] { return examine(*arguments); });
}

const Registration registration(110, "doctor", "Explain this machine, and the cure for each problem", define);

}  // namespace
}  // namespace saccade::cli::doctor_command
