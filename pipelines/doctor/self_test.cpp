#include "pipelines/doctor/self_test.h"

#include <fmt/core.h>

#include <algorithm>

#include "hal/backends/opencl/device.h"
#include "hal/harness/harness.h"
#include "pipelines/doctor/route_trial.h"

namespace saccade::doctor {
namespace {

using Result = Check::Result;

constexpr int kConfigurations = 20;  ///< Of each family of kernels.
constexpr int kOpenClConfigurations = 5;

std::string name_of(const hal::BackendChoice& choice) {
  return fmt::format("kernels: {} {}{}", choice.kind, choice.fp16 ? "fp16" : "fp32",
                     choice.int8 ? " and int8" : "");
}

/// What `auto` gives at each precision, the CPU, and the first OpenCL device.
std::vector<hal::BackendChoice> choices_for(const Survey& survey) {
  const int cores = survey.floating.threads;
  std::vector<hal::BackendChoice> choices{survey.quantised, survey.floating};
  if (survey.floating.gpu) {
    choices.push_back(hal::choose_backend({std::nullopt, hal::Precision::fp32, 0, survey.floating.gpu->index},
                                          survey.probe, cores));
  }
  choices.push_back(hal::choose_backend({"cpu"}, survey.probe, cores));
  choices.erase(std::unique(choices.begin(), choices.end(),
                            [](const auto& a, const auto& b) { return name_of(a) == name_of(b); }),
                choices.end());
  // An OpenCL device that is a CPU is of interest only where there is no GPU at all.
  if (!survey.opencl.empty() && !(survey.opencl.front().is_cpu && survey.floating.gpu))
    choices.push_back(hal::choose_backend({hal::opencl::kOpenClBackend, hal::Precision::fp16}));
  return choices;
}

Check check_kernels(hal::harness::Harness& harness, const hal::BackendChoice& choice) {
  constexpr std::size_t kShown = 5;
  int configurations = 0;
  std::set<std::string> kernels;
  std::vector<std::string> failures;
  for (const hal::harness::FamilyReport& report : harness.check(choice)) {
    configurations += report.configurations;
    kernels.insert(report.kernels.begin(), report.kernels.end());
    failures.insert(failures.end(), report.failures.begin(), report.failures.end());
  }
  if (failures.empty() && configurations > 0) {
    return {"", Result::passed,
            fmt::format("{} kernels match the reference in {} random cases", kernels.size(), configurations)};
  }
  std::string detail =
      fmt::format("{} of {} random cases differ from the reference", failures.size(), configurations);
  for (std::size_t i = 0; i < std::min(failures.size(), kShown); ++i) detail += "\n" + failures[i];
  return {"", Result::failed, detail};
}

}  // namespace

std::vector<Check> self_test(const Survey& survey, const ProgressCallback& progress) {
  const std::vector<hal::BackendChoice> choices = choices_for(survey);
  std::vector<Check> checks;
  const auto report = [&] {
    progress("self-test", static_cast<std::int64_t>(checks.size()),
             static_cast<std::int64_t>(choices.size()) + 1);
  };
  hal::harness::Harness harness({kConfigurations});
  // OpenCL compiles kernels for each case, which can take a second.
  hal::harness::Harness shorter(
      {survey.opencl.empty() || survey.opencl.front().is_cpu ? 1 : kOpenClConfigurations});
  for (const hal::BackendChoice& choice : choices) {
    report();
    hal::harness::Harness& cases = choice.kind == hal::opencl::kOpenClBackend ? shorter : harness;
    checks.push_back(attempt(name_of(choice), [&] { return check_kernels(cases, choice); }));
  }
  report();
  checks.push_back(attempt(
      "frames: H.264", [&] { return try_decoding(sources::Origin::h264, std::nullopt, gpu_of(survey)); }));
  report();
  return checks;
}

}  // namespace saccade::doctor
