#include "pipelines/doctor/report.h"
#include "base/join.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

namespace saccade::doctor {
namespace {

using Json = nlohmann::json;

const char* precision_of(const hal::BackendChoice& choice, bool quantised) {
  return quantised && choice.int8 ? "int8" : choice.fp16 ? "fp16" : "fp32";
}

std::string describe(const hal::BackendChoice& choice, bool quantised) {
  return fmt::format("{} in {}: {}", choice.kind, precision_of(choice, quantised), choice.reason);
}

/// The parts that are not empty, with commas between.
std::string listed(std::vector<std::string> parts) {
  parts.erase(std::remove(parts.begin(), parts.end(), ""), parts.end());
  return join(parts);
}

/// Empty when there is no reading.
template <class Number>
std::string shown(fmt::string_view format, const std::optional<Number>& reading, double unit = 1) {
  if (!reading) return "";
  const double value = static_cast<double>(*reading) / unit;
  return fmt::vformat(format, fmt::make_format_args(value));
}

/// Lines of a label and a value. One with no value is left out.
class Table {
 public:
  void add(const std::string& label, const std::string& value) {
    if (!value.empty()) text_ += fmt::format("{:<17}{}\n", label, value);
  }
  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

void add_machine(const hal::Machine& machine, Table& table) {
  table.add("Machine", listed({machine.board, machine.system}));
  table.add("Jetson Linux",
            listed({machine.l4t, machine.jetpack.empty() ? "" : "JetPack " + machine.jetpack}));
  if (machine.cores_present > 0)
    table.add("CPU", fmt::format("{} of {} cores online", machine.cores_online, machine.cores_present));
  table.add("Memory", listed({shown("{:.1f} GB", machine.memory_total, 1e9),
                              shown("{:.1f} GB available", machine.memory_available, 1e9)}));
  if (machine.power_mode)
    table.add("Power mode", fmt::format("{} (mode {})", machine.power_mode->name, machine.power_mode->id));
}

void add_gpu(const Survey& survey, Table& table) {
  const std::optional<hal::Gpu>& gpu = survey.probe.gpu;
  const hal::GpuReadings& now = survey.readings;
  table.add("GPU", gpu ? fmt::format("{}, sm_{}, {} multiprocessors, {:.1f} GB", gpu->name, gpu->sm,
                                     gpu->multiprocessors, static_cast<double>(gpu->memory_bytes) / 1e9)
                   : survey.probe.problem == hal::GpuProblem::no_device ? "none"
                                                                        : "present, but it cannot be used");
  table.add("Driver", survey.machine.driver);
  if (gpu)
    table.add("Code for it",
              gpu->code_sm == 0 ? "none in this build" : fmt::format("yes, built for sm_{}", gpu->code_sm));
  table.add("GPU clock",
            listed({shown("{:.0f} MHz", now.clock_hz, 1e6), shown("at least {:.0f}", now.min_clock_hz, 1e6),
                    shown("at most {:.0f}", now.max_clock_hz, 1e6)}));
  table.add("GPU state", listed({shown("{:.0f} C", now.temperature_c), shown("{:.0f}% busy", now.load, 0.01),
                                 now.throttling.empty() ? (now.clock_hz ? "not throttled" : "")
                                                        : "throttled by " + listed(now.throttling)}));
  for (const hal::Alternative& alternative : survey.alternatives)
    for (std::size_t i = 0; i < alternative.processors.size(); ++i) {
      const hal::Processor& one = alternative.processors[i];
      table.add(fmt::format("{} {}", alternative.title, i),
                fmt::format("{}, a {} with {} compute units", one.name, one.is_cpu ? "CPU" : "GPU",
                            one.compute_units));
    }
  table.add("Float models", describe(survey.floating, false));
  table.add("INT8 models", describe(survey.quantised, true));
}

void add_video(const Survey& survey, Table& table) {
  for (const gst::Decoder& decoder : survey.decoders) {
    const char* how = decoder.in_place   ? "hardware, into the GPU's memory"
                      : decoder.hardware ? "hardware, with a copy"
                                         : "software";
    table.add(decoder.codec + " decoder", decoder.element.empty() ? "none" : listed({decoder.element, how}));
  }
  if (survey.cameras.empty()) table.add("Cameras", "none in /dev/video*");
  for (const Camera& camera : survey.cameras) {
    const std::string modes = !camera.fault.empty() ? "cannot be opened"
                              : camera.modes.empty()
                                  ? "no format that V4L2 reads directly; for a CSI sensor use csi://0"
                                  : listed(camera.modes);
    table.add(camera.path, listed({camera.name, modes}));
  }
}

template <class Number>
Json scaled(const std::optional<Number>& reading, double unit = 1) {
  return reading ? Json(static_cast<double>(*reading) / unit) : Json();
}

Json known(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json machine_json(const hal::Machine& machine) {
  return {{"board", known(machine.board)},
          {"system", known(machine.system)},
          {"l4t", known(machine.l4t)},
          {"jetpack", known(machine.jetpack)},
          {"driver", known(machine.driver)},
          {"cores", machine.cores_online},
          {"memory_mb", scaled(machine.memory_total, 1e6)},
          {"power_mode", machine.power_mode ? Json(machine.power_mode->name) : Json()}};
}

Json gpu_json(const Survey& survey) {
  if (!survey.probe.gpu) return nullptr;
  const hal::Gpu& gpu = *survey.probe.gpu;
  return {{"name", gpu.name},
          {"sm", gpu.sm},
          {"code_sm", gpu.code_sm == 0 ? Json() : Json(gpu.code_sm)},
          {"multiprocessors", gpu.multiprocessors},
          {"memory_mb", static_cast<double>(gpu.memory_bytes) / 1e6}};
}

Json readings_json(const hal::GpuReadings& now) {
  return {{"clock_mhz", scaled(now.clock_hz, 1e6)},
          {"min_clock_mhz", scaled(now.min_clock_hz, 1e6)},
          {"max_clock_mhz", scaled(now.max_clock_hz, 1e6)},
          {"temperature_c", scaled(now.temperature_c)},
          {"load", scaled(now.load)},
          {"throttling", now.throttling}};
}

Json choice_json(const hal::BackendChoice& choice, bool quantised) {
  return {
      {"backend", choice.kind}, {"precision", precision_of(choice, quantised)}, {"reason", choice.reason}};
}

template <class Item, class Convert>
Json list_json(const std::vector<Item>& items, const Convert& convert) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(convert(item));
  return list;
}

}  // namespace

bool is_healthy(const Report& report) {
  const auto none_failed = [](const std::vector<Check>& checks) {
    return std::none_of(checks.begin(), checks.end(),
                        [](const Check& c) { return c.result == Check::Result::failed; });
  };
  return std::none_of(report.findings.begin(), report.findings.end(),
                      [](const Finding& f) { return f.is_problem; }) &&
         none_failed(report.checks) && none_failed(report.routes) && none_failed(report.timings);
}

std::string to_text(const Report& report) {
  Table table;
  table.add("saccade", report.version);
  add_machine(report.survey.machine, table);
  add_gpu(report.survey, table);
  add_video(report.survey, table);
  std::string text = table.text() + "\n";
  for (const auto& [kind, checks] : {std::pair("", &report.checks), std::pair("route: ", &report.routes),
                                     std::pair("timing: ", &report.timings)})
    for (const Check& check : *checks)
      text += fmt::format("{:<9}{}{}: {}\n", word_for(check.result), kind, check.name, check.detail);
  for (const Finding& finding : report.findings) {
    text += fmt::format("{:<9}{}.\n", finding.is_problem ? "problem" : "note", finding.message);
  }
  if (is_healthy(report)) text += "No problems were found.\n";
  if (!report.checks.empty() && report.versions.empty())
    text += "To report on this machine, run `saccade doctor --report FILE` and send that file.\n";
  return text;
}

std::string to_json(const Report& report, int indent) {
  const Survey& survey = report.survey;
  const auto decoder = [](const gst::Decoder& d) -> Json {
    return {{"codec", d.codec},
            {"element", known(d.element)},
            {"hardware", d.hardware},
            {"in_place", d.in_place}};
  };
  const auto camera = [](const Camera& c) -> Json {
    return {{"path", c.path}, {"name", c.name}, {"modes", c.modes}};
  };
  const auto processor = [](const hal::Processor& p) -> Json {
    return {{"name", p.name}, {"driver", p.driver}, {"cpu", p.is_cpu}, {"compute_units", p.compute_units}};
  };
  const auto finding = [](const Finding& f) -> Json {
    return {{"level", f.is_problem ? "problem" : "note"}, {"code", f.code}, {"message", f.message}};
  };
  const auto check = [](const Check& c) -> Json {
    Json fields{{"name", c.name}, {"result", word_for(c.result)}, {"detail", c.detail}};
    if (!c.figures.empty()) fields["bench"] = Json::parse(c.figures);
    return fields;
  };
  Json json{{"version", report.version},
            {"healthy", is_healthy(report)},
            {"machine", machine_json(survey.machine)},
            {"gpu", gpu_json(survey)},
            {"readings", readings_json(survey.readings)},
            {"float", choice_json(survey.floating, false)},
            {"int8", choice_json(survey.quantised, true)},
            {"decoders", list_json(survey.decoders, decoder)},
            {"cameras", list_json(survey.cameras, camera)},
            {"findings", list_json(report.findings, finding)},
            {"self_test", list_json(report.checks, check)}};
  for (const hal::Alternative& alternative : survey.alternatives)
    json[alternative.backend] = list_json(alternative.processors, processor);
  if (!report.versions.empty()) {
    json["versions"] = report.versions;
    json["routes"] = list_json(report.routes, check);
    json["timings"] = list_json(report.timings, check);
    json["complete"] = report.complete;
  }
  return json.dump(indent, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace saccade::doctor
