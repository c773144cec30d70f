// How the service is doing, in each of the forms that it is asked for.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "pipelines/core/status.h"
#include "pipelines/health/ledger.h"
#include "pipelines/outputs/sink.h"
#include "pipelines/stages/rules/counts.h"

namespace saccade::service {

struct ModelFacts {
  std::string path, backend, precision;
  std::optional<int> gpu;
};

struct Reloads {
  std::int64_t done = 0, failed = 0;
  std::string error;  ///< Why the last one failed; empty if it did not.
};

struct ServiceReport {
  std::string device, version;
  double uptime_s = 0;
  bool stalled = false;
  Reloads reloads;
  std::map<std::string, std::string> changes;  ///< What has been done over HTTP, by camera.
  std::map<rules::Counts::Key, rules::Counts::Tally> counts;
  std::map<std::string, ModelFacts> model_facts;
  std::vector<CameraStatus> cameras;
  std::vector<ModelStatus> models;
  std::vector<outputs::OutputStatus> outputs;
  std::map<std::string, stages::CameraView> views;
  std::vector<health::AccountStatus> accounts;
  std::vector<health::AlarmStatus> alarms;
  std::int64_t log_lines_dropped = 0;
};

std::string to_json(const ServiceReport& report);
/// For people, from what `to_json` gave.
std::string to_table(const std::string& json);
/// For `systemctl status`.
std::string to_line(const ServiceReport& report);
/// Prometheus's text format. It also reads this process's and its GPUs' figures.
std::string to_metrics(const ServiceReport& report);

}  // namespace saccade::service
