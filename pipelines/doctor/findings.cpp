#include <fmt/core.h>

#include "pipelines/doctor/survey.h"

namespace saccade::doctor {
namespace {

using Findings = std::vector<Finding>;

const char* code_of(hal::GpuProblem problem) {
  switch (problem) {
    case hal::GpuProblem::no_device: return "no_device";
    case hal::GpuProblem::no_permission: return "no_permission";
    case hal::GpuProblem::no_driver: return "no_driver";
    case hal::GpuProblem::old_driver: return "old_driver";
    case hal::GpuProblem::no_code: return "no_code";
    case hal::GpuProblem::built_without_cuda: return "built_without_cuda";
    case hal::GpuProblem::none: break;
  }
  return "";
}

void examine_gpu(const hal::GpuProbe& probe, Findings& findings) {
  if (probe.problem == hal::GpuProblem::no_device) {
    findings.push_back({false, code_of(probe.problem), probe.detail + ", so models run on the CPU"});
  } else if (probe.problem != hal::GpuProblem::none) {
    findings.push_back({true, code_of(probe.problem),
                        probe.detail + ". Until then `run` will not start, unless its configuration says "
                                       "`backend: cpu`, and other commands use the CPU"});
  } else if (probe.gpu->code_sm < probe.gpu->sm) {
    findings.push_back(
        {false, "older_code",
         fmt::format("this build's nearest kernels are for sm_{}, and the GPU is sm_{}. They work, but "
                     "may start and run more slowly; build with -DSACCADE_CUDA_ARCHS={}",
                     probe.gpu->code_sm, probe.gpu->sm, probe.gpu->sm)});
  }
}

void examine_alternatives(const Survey& survey, Findings& findings) {
  if (survey.floating.gpu) return;
  for (const auto& [backend, title, processors] : survey.alternatives) {
    if (processors.empty() || processors.front().is_cpu) continue;
    findings.push_back({false, backend,
                        fmt::format("{} has {}, which `auto` does not choose. Check it with --self-test, and "
                                    "compare `saccade bench --backend {} --tune` with `--backend cpu`",
                                    processors.front().name, title, backend)});
  }
}

void examine_power(const hal::Machine& machine, const hal::GpuReadings& readings, Findings& findings) {
  if (machine.power_mode && machine.fastest_mode && machine.power_mode->id != machine.fastest_mode->id) {
    findings.push_back(
        {false, "power_mode",
         fmt::format("the power mode is {}, which caps the clocks. If the supply and the cooling allow, "
                     "`sudo nvpmodel -m {}` chooses {}",
                     machine.power_mode->name, machine.fastest_mode->id, machine.fastest_mode->name)});
  }
  if (readings.min_clock_hz && readings.min_clock_hz < readings.max_clock_hz) {
    findings.push_back(
        {false, "clocks_vary",
         "the GPU's clock follows its load, so timings vary. `sudo jetson_clocks` pins it until the "
         "next boot, and uses more power"});
  }
  for (const std::string& cause : readings.throttling) {
    findings.push_back(
        {false, "throttled",
         fmt::format("the clocks are being held down by {}; {}", cause,
                     cause == "heat" ? "check the fan and the air flow, or choose a lower power mode"
                                     : "check the supply, or accept the lower speed")});
  }
  if (machine.over_current_events > 0) {
    findings.push_back(
        {false, "over_current",
         fmt::format("the board has slowed itself {} times for drawing too much current; use a stronger "
                     "supply, or a lower power mode",
                     machine.over_current_events)});
  }
}

void examine_video(const Survey& survey, Findings& findings) {
  const bool jetson = !survey.machine.l4t.empty();
  if (survey.decoders.empty()) {
    findings.push_back(
        {false, "no_gstreamer",
         "this saccade was built without GStreamer, so it reads only images and raw V4L2 cameras; "
         "run scripts/build again to install it"});
  }
  for (const gst::Decoder& decoder : survey.decoders) {
    if (decoder.element.empty()) {
      findings.push_back(
          {false, "no_decoder",
           fmt::format("nothing decodes {}; install gstreamer1.0-libav, gstreamer1.0-plugins-good and "
                       "gstreamer1.0-plugins-bad",
                       decoder.codec)});
    } else if (survey.floating.gpu && !decoder.hardware && decoder.codec == "H.264") {
      findings.push_back(
          {false, "software_decoder",
           fmt::format(
               "video is decoded on the CPU, which limits the number of cameras; install {}, and "
               "then remove ~/.cache/gstreamer-1.0",
               jetson ? "nvidia-l4t-gstreamer" : "gstreamer1.0-plugins-bad and the driver's libnvcuvid")});
    }
  }
  for (const Camera& camera : survey.cameras) {
    if (!camera.fault.empty()) findings.push_back({false, "camera", camera.fault});
  }
}

}  // namespace

Findings findings_of(const Survey& survey) {
  Findings findings;
  examine_gpu(survey.probe, findings);
  examine_alternatives(survey, findings);
  examine_power(survey.machine, survey.readings, findings);
  examine_video(survey, findings);
  return findings;
}

}  // namespace saccade::doctor
