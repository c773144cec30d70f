// All that the service needs from its configuration, loaded and tried before anything running is touched.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "pipelines/config/changes.h"
#include "pipelines/config/config.h"
#include "pipelines/serve/offer.h"

namespace saccade::service {

struct LoadedModel {
  config::ModelConfig config;
  std::shared_ptr<engine::Engine> detector;  ///< Once the pipeline has it, nothing else may use it.
  std::vector<std::string> labels;
  std::vector<std::string> reported_labels;  ///< Those that `classes` leaves.
  bool classifies = false;
  float score = 0;  ///< The user's. The detector's own may be lower, for the tracker.
  std::string backend, precision;
  std::optional<int> gpu;
  int slots = 0;                   ///< How many its batch was chosen for: see `slots_wanted`.
  std::vector<std::string> files;  ///< That it may have been read from,
  std::string stamp;               ///< and their sizes and times then.
};

/// The systemd unit's configuration and $STATE_DIRECTORY. A shell lacks the variable.
constexpr const char* kSystemConfig = "/etc/saccade/saccade.yaml";
constexpr const char* kSystemState = "/var/lib/saccade";

struct Setup {
  config::Config config;
  std::map<std::string, LoadedModel> models;
  std::shared_ptr<const config::Document> document;  ///< What `config` was parsed from.
  std::shared_ptr<const serve::Offer> offer;         ///< Null without `serve`.
};

enum class Purpose {
  check,  ///< Changes nothing on the disk, and makes do with the CPU where the GPU is unusable.
  run,    ///< Also makes the folders that will be written to.
};

/// Parses the configuration, loads each model and runs a frame through it. Opens no camera. Models whose
/// options and files are as in `running` are taken from there. Throws one InputError for all the mistakes,
/// and Error where the machine is at fault.
Setup load_setup(const std::string& config_path, Purpose purpose, const Setup* running = nullptr);

/// The same for the file as `running` read it, with other changes, which are saved once they prove sound.
Setup change_setup(const std::string& config_path, const Setup& running, config::Changes changes);

}  // namespace saccade::service
