#include "pipelines/service/folder_checks.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>

#include "pipelines/service/disk_probe.h"

namespace saccade::service {
namespace {

namespace fs = std::filesystem;

/// How long a reload waits for a disk that it has no need of.
constexpr std::chrono::seconds kGlance{1};

/// `folder`, or the one in which making it would begin.
fs::path nearest_existing(fs::path folder) {
  std::error_code ignored;
  while (!fs::exists(folder, ignored) && folder.has_relative_path()) folder = folder.parent_path();
  return folder;
}

/// Empty where it is fit. A full disk is no mistake: the service runs, and raises its alarm.
std::string why_folder_is_unfit(const std::string& folder, Missing missing) {
  std::error_code error;
  if (missing == Missing::make) fs::create_directories(folder, error);
  if (!error && access((nearest_existing(folder) / ".").c_str(), W_OK | X_OK) != 0)
    error.assign(errno, std::generic_category());
  if (!error || error == std::errc::no_space_on_device) return "";
  return fmt::format(
      "{} cannot be written: {}. Under systemd, make the folder, give it to the "
      "service's user, and add this line with `systemctl edit saccade`: ReadWritePaths={}",
      folder, error.message(), folder.find(' ') == std::string::npos ? folder : '"' + folder + '"');
}

/// The files that the configuration reads, itself among them. Some may be addresses or names instead.
std::vector<std::string> inputs_of(const config::Config& config, const std::string& config_path) {
  constexpr std::string_view kFileScheme = "file://";
  std::vector<std::string> inputs{config_path};
  for (const config::ModelConfig& model : config.models) {
    inputs.insert(inputs.end(), {model.options.model, model.options.weights, model.options.labels});
    inputs.insert(inputs.end(), model.calibration.begin(), model.calibration.end());
  }
  for (const config::CameraConfig& camera : config.cameras)
    inputs.insert(inputs.end(), {camera.source.uri, camera.source.ca_file});
  for (std::string& input : inputs)
    if (input.rfind(kFileScheme, 0) == 0) input.erase(0, kFileScheme.size());
  return inputs;
}

std::string why_file_is_unfit(const std::string& path, Missing missing) {
  std::error_code ignored;
  const fs::file_status status = fs::status(path, ignored);
  if (fs::is_directory(status)) return path + " is a folder, where a file is needed";
  std::string cause = fs::is_other(status) ? "" : why_folder_is_unfit(fs::path(path).parent_path(), missing);
  if (cause.empty() && fs::exists(status) && access(path.c_str(), R_OK | W_OK) != 0)
    cause = fmt::format("{} cannot be written: {}", path, std::strerror(errno));
  return cause;
}

bool writes_to(const config::Config& config, const std::string& path) {
  return path == config.state_directory || (config.clips && path == config.clips->directory) ||
         std::any_of(config.outputs.begin(), config.outputs.end(),
                     [&](const outputs::OutputSettings& output) { return output.path == path; });
}

}  // namespace

void check_folders(const config::Config& config, const config::Config* running, Missing missing,
                   Problems& problems) {
  const auto check = [&](const std::string& path, const std::string& key, auto* why_unfit) {
    const bool in_use = running != nullptr && writes_to(*running, path);
    const std::string cause = ask_disk(path, in_use ? kGlance : health::kDiskPatience, [=] {
                                return why_unfit(path, missing);
                              }).value_or(in_use ? "" : path + ": the disk does not answer");
    if (!cause.empty()) problems.add(key, cause);
  };
  check(config.state_directory, "state_directory", why_folder_is_unfit);
  if (config.clips && !config.clips->directory.empty())
    check(config.clips->directory, problems.key_of("clips") + ".directory", why_folder_is_unfit);
  for (const outputs::OutputSettings& output : config.outputs)
    if (output.path && !output.path->empty())
      check(*output.path, problems.key_of("output " + output.name) + ".path", why_file_is_unfit);
}

void check_inputs_are_safe(const config::Config& config, const config::Config* running, Problems& problems) {
  const std::vector<std::string> inputs = inputs_of(config, problems.file());
  for (const outputs::OutputSettings& output : config.outputs) {
    const std::string path = output.path.value_or("");
    if (path.empty()) continue;
    const bool in_use = running != nullptr && writes_to(*running, path);
    const std::optional<bool> is_input = ask_disk(path, in_use ? kGlance : health::kDiskPatience, [=] {
      std::error_code ignored;
      const auto is_same = [&](const std::string& input) { return fs::equivalent(path, input, ignored); };
      return fs::is_regular_file(path, ignored) && std::any_of(inputs.begin(), inputs.end(), is_same);
    });
    if (is_input.value_or(false))
      problems.add(problems.key_of("output " + output.name) + ".path",
                   path + " is one of the service's inputs, which writing to it would damage");
  }
}

}  // namespace saccade::service
