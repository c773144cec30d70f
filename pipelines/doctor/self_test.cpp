#include "pipelines/doctor/self_test.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "hal/harness/harness.h"
#include "pipelines/doctor/route_trial.h"

namespace saccade::doctor {
namespace {

using Result = Check::Result;

struct KernelCheck {
  hal::BackendChoice choice;
  int configurations;  ///< Of each family of kernels.
};

std::string name_of(const hal::BackendChoice& choice) {
  return fmt::format("kernels: {} {}{}", choice.kind, choice.fp16 ? "fp16" : "fp32",
                     choice.int8 ? " and int8" : "");
}

/// What `auto` gives at each precision, and the CPU.
std::vector<hal::BackendChoice> usual_choices(const Survey& survey) {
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
  return choices;
}

std::vector<KernelCheck> kernel_checks(const Survey& survey) {
  constexpr int kConfigurations = 20, kWhenCompiling = 5;  // Compiling a case's kernels can take a second.
  std::vector<KernelCheck> planned;
  for (const hal::BackendChoice& choice : usual_choices(survey)) planned.push_back({choice, kConfigurations});
  for (const hal::Alternative& alternative : survey.alternatives) {
    if (alternative.processors.empty()) continue;
    // Another way to use the CPU is of interest only where there is no GPU at all.
    const bool is_cpu = alternative.processors.front().is_cpu;
    if (is_cpu && survey.floating.gpu) continue;
    const hal::BackendChoice choice = hal::choose_backend({alternative.backend, hal::Precision::fp16});
    planned.push_back({choice, is_cpu ? 1 : choice.compiles_slowly ? kWhenCompiling : kConfigurations});
  }
  return planned;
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
  const std::vector<KernelCheck> planned = kernel_checks(survey);
  std::vector<Check> checks;
  const auto report = [&] {
    progress("self-test", static_cast<std::int64_t>(checks.size()),
             static_cast<std::int64_t>(planned.size()) + 1);
  };
  std::map<int, hal::harness::Harness> harnesses;  // Each keeps the reference's results for its cases.
  for (const KernelCheck& one : planned) {
    report();
    const hal::harness::HarnessOptions cases{one.configurations};
    hal::harness::Harness& harness = harnesses.try_emplace(one.configurations, cases).first->second;
    checks.push_back(attempt(name_of(one.choice), [&] { return check_kernels(harness, one.choice); }));
  }
  report();
  checks.push_back(attempt(
      "frames: H.264", [&] { return try_decoding(sources::Origin::h264, std::nullopt, gpu_of(survey)); }));
  report();
  return checks;
}

}  // namespace saccade::doctor
