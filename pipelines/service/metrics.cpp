// The report in Prometheus's text format. docs/service.md lists the metrics.
#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <functional>

#include "base/join.h"
#include "base/utf8.h"
#include "hal/device/machine.h"
#include "pipelines/service/status_document.h"

namespace saccade::service {
namespace {

std::string label(const char* name, const std::string& value) {
  std::string text = std::string(name) + "=\"";
  for (const char c : valid_utf8(value)) {
    if (c == '\\' || c == '"' || c == '\n') text += '\\';
    text += c == '\n' ? 'n' : c;
  }
  return text + '"';
}

class Page {
 public:
  /// A name that ends in _total is a counter's.
  void family(const std::string& name, const char* help, const char* type = nullptr) {
    const bool counter = name.size() > 6 && name.compare(name.size() - 6, 6, "_total") == 0;
    text_ += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, help,
                         type != nullptr ? type
                         : counter       ? "counter"
                                         : "gauge");
  }

  void sample(const std::string& name, const std::string& labels, double value) {
    text_ += fmt::format("{}{} {:.15g}\n", name, labels.empty() ? "" : "{" + labels + "}", value);
  }

  void single(const std::string& name, const char* help, double value, const std::string& labels = "") {
    family(name, help);
    sample(name, labels, value);
  }

  /// A sample for each of `items`, whose name is the value of the label `kind`.
  template <class Item, class Read>
  void each(const char* kind, const std::vector<Item>& items, const std::string& name, const char* help,
            Read read) {
    family(name, help);
    for (const Item& item : items)
      sample(name, label(kind, item.name), static_cast<double>(std::invoke(read, item)));
  }

  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

void add_latency(Page& page, const std::vector<CameraStatus>& cameras) {
  const std::string name = "saccade_camera_latency_seconds";
  page.family(name, "From a frame's capture to its result.", "histogram");
  for (const CameraStatus& camera : cameras) {
    const std::string labels = label("camera", camera.name);
    double count = 0;
    for (std::size_t i = 0; i < camera.latency.counts.size(); ++i) {
      const bool last = i == Latency::kBoundsMs.size();
      const std::string bound = last ? "+Inf" : fmt::format("{:g}", Latency::kBoundsMs[i] / 1000);
      count += static_cast<double>(camera.latency.counts[i]);
      page.sample(name + "_bucket", labels + ",le=\"" + bound + '"', count);
    }
    page.sample(name + "_sum", labels, camera.latency.sum_ms / 1000);
    page.sample(name + "_count", labels, count);
  }
}

void add_cameras(Page& page, const std::vector<CameraStatus>& cameras) {
  const auto add = [&](const std::string& name, const char* help, auto read) {
    page.each("camera", cameras, "saccade_camera_" + name, help, read);
  };
  add("up", "Whether frames are coming.",
      [](const auto& camera) { return camera.state == CameraState::streaming; });
  add("frames_total", "Frames detected.", &CameraStatus::frames);
  add("skipped_total", "Frames left out to keep to fps.", &CameraStatus::skipped);
  add("still_total", "Frames not detected, since nothing had moved.", &CameraStatus::still);
  add("drops_total", "Frames lost because the detector was behind.", &CameraStatus::drops);
  add("reconnects_total", "Attempts to open the camera, after the first.", &CameraStatus::reconnects);
  add("copies_total", "Frames copied on the way to the detector.", &CameraStatus::copies);
  add_latency(page, cameras);
}

void add_models(Page& page, const std::vector<ModelStatus>& models) {
  page.each("model", models, "saccade_model_batches_total", "Batches run.", &ModelStatus::batches);
  page.each("model", models, "saccade_model_truncated_frames_total",
            "Frames with more detections than the model keeps.", &ModelStatus::truncated);
  page.each("model", models, "saccade_model_overflowed_frames_total",
            "Frames lost to an infinity or a NaN in the head.", &ModelStatus::overflowed);
  page.each("model", models, "saccade_model_busy_seconds_total", "Time in the detector.",
            &ModelStatus::detecting_s);
}

void add_outputs(Page& page, const std::vector<outputs::OutputStatus>& outputs) {
  const auto add = [&](const char* name, const char* help, auto read) {
    page.each("output", outputs, name, help, read);
  };
  add("saccade_output_up", "Whether the output is working.", &outputs::OutputStatus::up);
  add("saccade_output_sent_total", "Messages written or acknowledged.", &outputs::OutputStatus::sent);
  add("saccade_output_dropped_total", "Messages lost to a full queue or outbox, or refused.",
      &outputs::OutputStatus::dropped);
  add("saccade_outbox_depth", "Messages awaiting delivery.", &outputs::OutputStatus::outbox);
}

void add_accounts(Page& page, const std::vector<health::AccountStatus>& accounts) {
  page.each("account", accounts, "saccade_delivered_total", "Messages, clips or snapshots that have arrived.",
            &health::AccountStatus::delivered);
  page.each("account", accounts, "saccade_waiting", "Those that are on their way.",
            &health::AccountStatus::waiting);
  page.family("saccade_dropped_total", "Those that were lost.");
  for (const health::AccountStatus& account : accounts)
    for (const auto& [reason, count] : account.dropped)
      page.sample("saccade_dropped_total", label("account", account.name) + "," + label("reason", reason),
                  static_cast<double>(count));
}

void add_counts(Page& page, const ServiceReport& report) {
  page.family("saccade_count_total", "Objects that have entered a zone or crossed a line, across restarts.");
  for (const auto& [key, tally] : report.counts) {
    const auto& [camera, type, name, direction, kind] = key;
    page.sample("saccade_count_total",
                join({label("camera", camera), label("type", type), label("name", name),
                      label("direction", direction), label("label", kind)},
                     ","),
                static_cast<double>(tally.total));
  }
  page.family("saccade_zone_occupancy", "Objects that are in the zone.");
  for (const auto& [camera, view] : report.views)
    for (const stages::ZoneView& zone : view.zones)
      page.sample("saccade_zone_occupancy", label("camera", camera) + "," + label("name", zone.name),
                  static_cast<double>(zone.occupancy));
}

void add_gpus(Page& page, const std::map<std::string, ModelFacts>& models) {
  std::map<int, hal::GpuReadings> gpus;
  for (const auto& model : models)
    if (const std::optional<int> index = model.second.gpu; index && gpus.count(*index) == 0)
      gpus[*index] = hal::read_gpu(*index);
  const auto add = [&](const std::string& name, const char* help, auto member) {
    page.family(name, help);
    for (const auto& [index, readings] : gpus)
      if (const auto& value = readings.*member)
        page.sample(name, label("gpu", std::to_string(index)), static_cast<double>(*value));
  };
  add("saccade_gpu_clock_hertz", "The GPU's clock.", &hal::GpuReadings::clock_hz);
  add("saccade_gpu_temperature_celsius", "The GPU's temperature.", &hal::GpuReadings::temperature_c);
  add("saccade_gpu_memory_used_bytes", "The GPU's memory in use, by any process.",
      &hal::GpuReadings::memory_used);
  add("saccade_gpu_memory_size_bytes", "All of the GPU's memory.", &hal::GpuReadings::memory_total);
}

double entries_in(const char* folder) {
  std::error_code ignored;
  return static_cast<double>(std::distance(std::filesystem::directory_iterator(folder, ignored), {}));
}

void add_process(Page& page) {
  double pages = 0, resident = 0;
  std::ifstream("/proc/self/statm") >> pages >> resident;
  page.single("process_resident_memory_bytes", "Resident memory.", resident * getpagesize());
  page.single("process_open_fds", "Open file descriptors.", entries_in("/proc/self/fd"));
  page.single("process_threads", "Threads.", entries_in("/proc/self/task"));
}

}  // namespace

std::string to_metrics(const ServiceReport& report) {
  Page page;
  page.single("saccade_info", "The device's name and the program's version.", 1,
              label("device", report.device) + "," + label("version", report.version));
  page.single("saccade_uptime_seconds", "Time since the service started.", report.uptime_s);
  page.single("saccade_reloads_total", "Reloads that took effect.", static_cast<double>(report.reloads.done));
  page.single("saccade_reload_failures_total", "Reloads that were refused.",
              static_cast<double>(report.reloads.failed));
  page.each("alarm", report.alarms, "saccade_alarm", "Whether the alarm is active.",
            &health::AlarmStatus::active);
  page.each("alarm", report.alarms, "saccade_alarms_total", "Times that the alarm was raised.",
            &health::AlarmStatus::raised);
  add_cameras(page, report.cameras);
  add_counts(page, report);
  add_models(page, report.models);
  add_outputs(page, report.outputs);
  add_accounts(page, report.accounts);
  page.single("saccade_log_dropped_total", "Lines lost while the log was not being read.",
              static_cast<double>(report.log_lines_dropped));
  add_gpus(page, report.model_facts);
  add_process(page);
  return page.text();
}

}  // namespace saccade::service
