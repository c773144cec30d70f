// The service's configuration, parsed and checked. docs/configuration.md describes each key.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "pipelines/batching/scan.h"
#include "pipelines/history/settings.h"
#include "pipelines/outputs/sink.h"
#include "pipelines/serve/settings.h"
#include "pipelines/sources/common/settings.h"
#include "pipelines/stages/clips/settings.h"
#include "pipelines/stages/registry.h"
#include "saccade/detector.h"

namespace saccade::config {

struct ModelConfig {
  std::string name;
  ModelOptions options;
  std::vector<std::string> calibration;
};

struct CameraConfig {
  sources::CameraSettings source;  ///< With its name and its model's. `packets` is set when there are clips.
  batching::Scan scan;
  std::vector<stages::StageSettings> stages;
  std::vector<second::Settings> second_models;
  std::vector<std::string> blurred;  ///< As in CameraContext.
  std::vector<stages::ClassList> class_lists;
  std::vector<std::string> rule_names;  ///< Of its zones and lines.
};

struct HttpSettings {
  std::string host = "127.0.0.1";
  int port = 8640;
  std::string token;        ///< Empty only on loopback.
  std::string admin_token;  ///< Empty where nothing may be changed.
};

/// Paths are absolute, and variables are expanded.
struct Config {
  std::string device;  ///< This machine's name in messages.
  std::string state_directory;
  std::vector<ModelConfig> models;
  std::vector<CameraConfig> cameras;
  std::vector<outputs::OutputSettings> outputs;
  std::optional<clips::ClipSettings> clips;
  std::optional<history::Settings> history;
  std::optional<HttpSettings> http;
  std::optional<serve::Settings> serve;

  bool can_be_changed() const { return http && !http->admin_token.empty(); }
};

}  // namespace saccade::config
