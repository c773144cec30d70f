// saccade check: every mistake in a configuration.
#include <fmt/core.h>

#include <memory>

#include "cli/support/command.h"
#include "pipelines/config/camera_keys.h"
#include "pipelines/service/setup.h"

namespace saccade::cli::check_command {
namespace {

int check(const std::string& path) {
  const service::Setup setup = service::load_setup(path, service::Purpose::check);
  const config::Config& config = setup.config;
  fmt::print("{}: ok (cameras: {}, models: {}, outputs: {})\n", path, config.cameras.size(),
             config.models.size(), config.outputs.size() + (config.clips ? 1 : 0));
  if (!setup.document->changes.empty())
    fmt::print("That includes these changes, which were made over HTTP and are not in the file:\n{}",
               config::to_yaml(setup.document->changes));
  return 0;
}

void define(Command& command) {
  const auto config = std::make_shared<std::string>();
  command.option("CONFIG", config.get(), "The YAML file", Command::required);
  command.run([config] { return check(*config); });
}

const Registration registration(81, "check", "Check a configuration and its models, opening no camera",
                                define);

}  // namespace
}  // namespace saccade::cli::check_command
