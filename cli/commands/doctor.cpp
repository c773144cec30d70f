// saccade doctor: what this machine is, and what stands in the way of using it.
#include <fmt/core.h>

#include <memory>

#include "base/files.h"
#include "base/log.h"
#include "cli/support/command.h"
#include "cli/support/progress.h"
#include "pipelines/core/standard_output.h"
#include "pipelines/doctor/report.h"
#include "pipelines/doctor/route_trial.h"
#include "pipelines/doctor/route_vetting.h"
#include "pipelines/doctor/timings.h"
#include "pipelines/doctor/versions.h"

namespace saccade::cli::doctor_command {
namespace {

struct Arguments {
  bool json = false;
  bool self_test = false;
  std::string report, route, camera;
  int gpu = 0;
};

int try_route(const Arguments& arguments) {
  const bool usable = hal::probe_gpu(arguments.gpu).problem == hal::GpuProblem::none;
  const doctor::Check check =
      doctor::try_route(arguments.route, arguments.camera, usable ? arguments.gpu : -1);
  write_results(fmt::format("{}: {}\n", doctor::word_for(check.result), check.detail));
  return check.result == doctor::Check::Result::failed ? 1 : 0;
}

void run_self_test(doctor::Report& report) {
  Progress progress;
  report.checks =
      doctor::self_test(report.survey, [&](const std::string& what, std::int64_t done, std::int64_t total) {
        progress.update(what, done, total);
      });
}

/// The file is written again after each part, so it holds all that came before a crash.
void write_report(doctor::Report& report, const std::string& path) {
  const auto save = [&] { write_file(path, doctor::to_json(report, 2)); };
  const int gpu = doctor::gpu_of(report.survey);
  report.versions = doctor::list_versions();
  save();
  log::info("Trying each camera route");
  report.routes = doctor::vet_all_routes(report.survey, gpu);
  report.survey.decoders = gst::list_decoders(gpu);  // What cameras will get, now that this is known.
  report.findings = doctor::findings_of(report.survey);
  save();
  log::info("Timing standard layers and the sample");
  const std::vector<gst::Decoder>& decoders = report.survey.decoders;
  report.timings = doctor::measure_timings(gpu, !decoders.empty() && !decoders.front().element.empty());
  save();
  run_self_test(report);
  report.complete = true;
  save();
  log::info("Wrote {}. To report on this machine, send it to saccade's maintainers", path);
}

int examine(const Arguments& arguments) {
  if (arguments.gpu < 0) throw InputError("--gpu counts from 0");
  if (arguments.route.empty() && !arguments.camera.empty()) throw InputError("--camera needs --route");
  if (!arguments.route.empty() && (arguments.json || arguments.self_test || !arguments.report.empty()))
    throw InputError("--route cannot go with --json, --self-test or --report");
  reserve_standard_output();
  if (!arguments.route.empty()) return try_route(arguments);
  doctor::Report report{SACCADE_VERSION, doctor::survey(hal::probe_gpu(arguments.gpu), arguments.gpu)};
  report.findings = doctor::findings_of(report.survey);
  if (!arguments.report.empty())
    write_report(report, arguments.report);
  else if (arguments.self_test)
    run_self_test(report);
  write_results(arguments.json ? doctor::to_json(report) : doctor::to_text(report));
  return doctor::is_healthy(report) ? 0 : 1;
}

void define(Command& command) {
  const auto arguments = std::make_shared<Arguments>();
  command.option("--json", &arguments->json, "Print JSON");
  command.option("--self-test", &arguments->self_test,
                 "Also check the kernels and the way from the decoder to them");
  command.option("--report", &arguments->report,
                 "Do the self-test, try each camera route, take timings, and write all that to this file");
  command.option("--route", &arguments->route, "Only try this camera route, such as h264-in-place");
  command.option("--camera", &arguments->camera, "The camera for a --route of CSI or V4L2");
  command.option("--gpu", &arguments->gpu, "Which GPU, counting from 0");
  command.run([arguments] { return examine(*arguments); });
}

const Registration registration(110, "doctor", "Explain this machine, and the cure for each problem", define);

}  // namespace
}  // namespace saccade::cli::doctor_command
