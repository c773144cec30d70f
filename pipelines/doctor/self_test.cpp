#include "pipelines/doctor/self_test.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>

#include "hal/device/backend.h"
#include "hal/harness/harness.h"
#include "pipelines/doctor/test_card.h"
#include "pipelines/sources/common/source.h"
#include "runtime/image/image.h"

namespace saccade::doctor {
namespace {

using Result = Check::Result;

constexpr int kConfigurations = 20;  ///< Of each family of kernels.
constexpr int kFrames = 30;          ///< More than a decoder's pool, so that its buffers come round again.

std::string name_of(const hal::BackendChoice& choice) {
  return fmt::format("kernels: {} {}{}", hal::to_string(choice.kind), choice.fp16 ? "fp16" : "fp32",
                     choice.int8 ? " and int8" : "");
}

/// What `auto` gives at each precision, and the CPU.
std::vector<hal::BackendChoice> choices_for(const Survey& survey) {
  const int cores = survey.floating.threads;
  std::vector<hal::BackendChoice> choices{survey.quantised, survey.floating};
  if (survey.floating.gpu) {
    choices.push_back(hal::choose_backend({std::nullopt, hal::Precision::fp32, 0, survey.floating.gpu->index},
                                          survey.probe, cores));
  }
  choices.push_back(hal::choose_backend({hal::BackendKind::cpu}, survey.probe, cores));
  choices.erase(std::unique(choices.begin(), choices.end(),
                            [](const auto& a, const auto& b) { return name_of(a) == name_of(b); }),
                choices.end());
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

/// Decodes the test card as a camera's stream would be, and has the GPU read each frame where it lies.
Check check_frames(const Survey& survey) {
  if (survey.decoders.empty() || survey.decoders.front().element.empty())
    return {"", Result::skipped, "nothing decodes H.264"};
  const std::string stream = test_card_stream(kFrames);
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::tmpfile(), std::fclose);
  if (!file || std::fwrite(stream.data(), 1, stream.size(), file.get()) != stream.size() ||
      std::fflush(file.get()) != 0) {
    return {"", Result::skipped, "a temporary file cannot be written"};
  }
  sources::CameraSettings settings;
  settings.gstreamer = fmt::format(
      "filesrc location=/proc/self/fd/{} ! video/x-h264,framerate=25/1 ! h264parse", fileno(file.get()));
  const std::unique_ptr<sources::Source> source =
      sources::open_source(settings, {survey.floating.gpu ? survey.floating.gpu->index : -1});
  const auto deadline = sources::SteadyClock::now() + std::chrono::seconds(30);
  int right = 0, copied = 0;
  for (int frames = 0; !source->ended() && sources::SteadyClock::now() < deadline;) {
    const std::optional<sources::Capture> capture = source->read();
    if (!capture) continue;
    right += is_test_card(to_image(hal::snapshot(capture->frame, kTestCardWidth, kTestCardHeight)), frames++)
                 ? 1
                 : 0;
    copied += capture->copied ? 1 : 0;
  }
  return {"", right == kFrames ? Result::passed : Result::failed,
          fmt::format("{} of {} frames from {} were right, and {} were copied ({})", right, kFrames,
                      source->info().decoder, copied, source->info().route)};
}

/// A check that throws has failed, and the rest go on.
template <class Action>
Check attempt(const std::string& name, const Action& action) {
  try {
    const Check check = action();
    return {name, check.result, check.detail};
  } catch (const Error& error) {
    return {name, Result::failed, error.what()};
  }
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
  for (const hal::BackendChoice& choice : choices) {
    report();
    checks.push_back(attempt(name_of(choice), [&] { return check_kernels(harness, choice); }));
  }
  report();
  checks.push_back(attempt("frames: H.264", [&] { return check_frames(survey); }));
  report();
  return checks;
}

}  // namespace saccade::doctor
