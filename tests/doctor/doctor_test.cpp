// The trees here are not recordings of real boards. They are built from published facts about each board's
// files.
#include <algorithm>
#include <filesystem>
#include <map>

#include "hal/device/diagnosis.h"
#include "pipelines/doctor/report.h"
#include "pipelines/doctor/test_card.h"
#include "tests/support/support.h"

namespace saccade::doctor {
namespace {

using hal::GpuProblem;
using test::contains;
using Files = std::map<std::string, std::string>;

struct Board {
  const char* model;
  int sm;
  const char *release, *devfreq, *node, *zone;
  const char *jetpack, *int8_backend;
};

constexpr Board kNano{
    "NVIDIA Jetson Nano Developer Kit", 53, "32", "57000000.gpu", "gpu", "GPU-therm", "4", "cuda"};
constexpr Board kTx2{"quill", 62, "32", "17000000.gp10b", "gp10b", "GPU-therm", "4", "cuda"};
constexpr Board kXavier{
    "NVIDIA Jetson Xavier NX", 72, "35", "17000000.gv11b", "gv11b", "GPU-therm", "5", "tensor-core"};
constexpr Board kOrin5{"Jetson AGX Orin", 87,          "35", "17000000.ga10b",
                       "ga10b",           "GPU-therm", "5",  "tensor-core"};
constexpr Board kOrin6{
    "NVIDIA Jetson Orin Nano", 87, "36", "17000000.gpu", "gpu", "gpu-thermal", "6", "tensor-core"};
constexpr Board kThor{
    "NVIDIA Jetson AGX Thor", 110, "38", "gpu-gpc-0", "", "gpu-thermal", "7", "tensor-core"};

/// Cool, at its fastest, and with its clocks pinned.
Files files_of(const Board& board) {
  const std::string gpu = std::string("sys/class/devfreq/") + board.devfreq;
  return {{"proc/device-tree/model", std::string(board.model) + '\0'},
          {"etc/nv_tegra_release",
           std::string("# R") + board.release + " (release), REVISION: 4.3, GCID: 1, BOARD: generic\n"},
          {"proc/meminfo", "MemTotal:        8000000 kB\nMemFree: 5 kB\nMemAvailable:    6000000 kB\n"},
          {"sys/devices/system/cpu/online", "0,3-5\n"},
          {"sys/devices/system/cpu/present", "0-5\n"},
          {"sys/class/devfreq/15340000.vic/cur_freq", "115200000\n"},
          {"sys/class/devfreq/15340000.vic/device/of_node/name", "vic"},
          {gpu + "/device/of_node/name", std::string(board.node) + '\0'},
          {gpu + "/device/load", "250\n"},
          {gpu + "/cur_freq", "918000000\n"},
          {gpu + "/min_freq", "918000000\n"},
          {gpu + "/max_freq", "918000000\n"},
          {"sys/class/thermal/thermal_zone0/type", "PMIC-Die\n"},
          {"sys/class/thermal/thermal_zone0/temp", "100000\n"},
          {"sys/class/thermal/thermal_zone1/type", std::string(board.zone) + "\n"},
          {"sys/class/thermal/thermal_zone1/temp", "47500\n"},
          {"sys/class/thermal/cooling_device0/type", "pwm-fan\n"},
          {"sys/class/thermal/cooling_device0/cur_state", "2\n"},
          {"var/lib/nvpmodel/status", "pmode:0000 fmode:quiet"},
          {"etc/nvpmodel.conf",
           "# < POWER_MODEL ID=id_num NAME=mode_name >\n< POWER_MODEL ID=0 NAME=MAXN >\n< POWER_MODEL ID=1 "
           "NAME=15W >\n"},
          {"dev/nvmap", ""}};
}

hal::GpuProbe working(int sm, int code_sm) {
  return {
      hal::Gpu{0, "GPU", sm, 8, 49152, 65536, 65536, 1536, 1 << 21, std::int64_t{8} << 30, true, code_sm}};
}

/// `said` is what the CUDA runtime says there.
Report examine(const Files& files, const hal::GpuProbe& said) {
  const test::Scratch root;
  for (const auto& [path, text] : files) {
    std::filesystem::create_directories(std::filesystem::path(root.path(path)).parent_path());
    root.write(path, text);
  }
  Report report{"1.0", survey(hal::diagnose(said, hal::read_gpu_signs(root.path()), 0), 0, root.path())};
  report.survey.decoders = {
      {"H.264", "nvv4l2decoder", true, true}};  // rather than those of the testing machine
  report.findings = findings_of(report.survey);
  return report;
}

std::string codes_of(const Report& report) {
  std::string codes;
  for (const Finding& finding : report.findings) codes += (codes.empty() ? "" : " ") + finding.code;
  return codes;
}

}  // namespace

TEST_CASE("each Jetson's files are understood") {
  for (const Board& board : {kNano, kTx2, kXavier, kOrin5, kOrin6, kThor}) {
    INFO(board.model);
    const Report report = examine(files_of(board), working(board.sm, board.sm));
    const Survey& found = report.survey;
    CHECK(found.machine.board == board.model);
    CHECK(found.machine.l4t == std::string(board.release) + ".4.3");
    CHECK(found.machine.jetpack == board.jetpack);
    CHECK(found.quantised.kind == board.int8_backend);
    CHECK(found.readings.memory_used.value_or(0) == 2000000 * 1024LL);
    CHECK(codes_of(report) == "");
    for (const char* part :
         {"4 of 6 cores", "MAXN (mode 0)", "918 MHz", "48 C, 25% busy, not throttled", "No problems"}) {
      CHECK_MESSAGE(contains(to_text(report), part), to_text(report));
    }
    CHECK(contains(to_json(report), R"("clock_mhz":918.0)"));
  }
}

TEST_CASE("a slow, hot board is told why, and is still healthy") {
  Files files = files_of(kOrin6);
  files["etc/nvpmodel.conf"] += "< POWER_MODEL ID=2 NAME=MAXN_SUPER >\n";
  files["var/lib/nvpmodel/status"] = "pmode:0001";
  files["sys/class/devfreq/17000000.gpu/min_freq"] = "306000000\n";
  files["sys/class/thermal/cooling_device1/type"] = "devfreq-17000000.gpu\n";
  files["sys/class/thermal/cooling_device1/cur_state"] = "3\n";
  files["sys/class/hwmon/hwmon2/oc3_event_cnt"] = "12\n";
  const Report report = examine(files, working(87, 80));
  CHECK(codes_of(report) == "older_code power_mode clocks_vary throttled over_current");
  CHECK(contains(to_text(report), "`sudo nvpmodel -m 2` chooses MAXN_SUPER"));
  CHECK(is_healthy(report));
}

TEST_CASE("OpenCL is suggested for a GPU that would otherwise be idle") {
  const auto codes_with = [](Survey survey, bool is_cpu) {
    survey.alternatives = hal::list_alternatives();
    survey.alternatives.at(0).processors = {{"Mali-G610", "r40p0", is_cpu, 4}};
    const Report report{"1.0", survey, findings_of(survey)};
    CHECK(contains(to_text(report), "OpenCL 0         Mali-G610"));
    return codes_of(report);
  };
  const Survey plain = examine({}, {std::nullopt, GpuProblem::no_device}).survey;
  CHECK(codes_with(plain, false) == "no_device opencl");
  CHECK(codes_with(plain, true) == "no_device");
  CHECK(codes_with(examine(files_of(kOrin6), working(87, 87)).survey, false) == "");
}

TEST_CASE("an idle Orin's sensor is not believed") {
  Files files = files_of(kOrin6);
  files["sys/class/thermal/thermal_zone1/temp"] = "-256000\n";
  CHECK_FALSE(examine(files, working(87, 87)).survey.readings.temperature_c);
  files["sys/class/thermal/thermal_zone8/type"] = "tj-thermal\n";
  files["sys/class/thermal/thermal_zone8/temp"] = "41000\n";
  CHECK(examine(files, working(87, 87)).survey.readings.temperature_c.value_or(0) == doctest::Approx(41));
}

TEST_CASE("each reason for having no GPU gets its own finding") {
  Files sandboxed = files_of(kXavier);
  sandboxed.erase("dev/nvmap");
  const Files desktop{{"proc/driver/nvidia/version",
                       "NVRM version: NVIDIA UNIX x86_64 Kernel Module  470.82.01  Wed Oct 27\n"},
                      {"dev/nvidiactl", ""}};
  const std::map<std::string, Report> reports{
      {"no_device", examine({}, {std::nullopt, GpuProblem::no_driver})},
      {"no_permission", examine(sandboxed, {std::nullopt, GpuProblem::no_device})},
      {"old_driver", examine(desktop, {std::nullopt, GpuProblem::old_driver})},
      {"no_code", examine(files_of(kNano), working(53, 0))},
      {"built_without_cuda", examine(desktop, {std::nullopt, GpuProblem::built_without_cuda})}};
  for (const auto& entry : reports) {
    CHECK(codes_of(entry.second) == entry.first);
    CHECK(is_healthy(entry.second) == (entry.first == "no_device"));
    CHECK(entry.second.survey.floating.kind == "cpu");
  }
  CHECK(reports.at("old_driver").survey.machine.driver == "470.82.01");
}

TEST_CASE("missing decoders and a closed camera are given cures") {
  Report report = examine(files_of(kXavier), working(72, 72));
  report.survey.decoders = {{"H.264", "avdec_h264"}, {"H.265"}};
  report.survey.cameras = {{"/dev/video0", "C270", {}, "cannot open /dev/video0: join the group video"}};
  report.findings = findings_of(report.survey);
  CHECK(codes_of(report) == "software_decoder no_decoder camera");
  CHECK(contains(to_text(report), "nvidia-l4t-gstreamer"));
}

TEST_CASE("a blank frame fails the self-test") {
  CHECK_FALSE(is_test_card(Image(kTestCardWidth, kTestCardHeight), 0));
  CHECK_FALSE(is_healthy({"1.0", {}, {}, {{"frames", Check::Result::failed}}}));
}

}  // namespace saccade::doctor
