// saccade status: how a running service is doing.
#include <fmt/core.h>

#include <memory>

#include "cli/support/command.h"
#include "pipelines/service/service.h"
#include "pipelines/service/status_document.h"

namespace saccade::cli::status_command {
namespace {

struct Arguments {
  std::string config;
  bool json = false;
};

void define(Command& command) {
  const auto arguments = std::make_shared<Arguments>();
  command.option("CONFIG", &arguments->config, "The service's YAML file; without it, the system's service");
  command.option("--json", &arguments->json, "Print JSON instead of a table");
  command.run([arguments] {
    const std::string status = service::ask_status(arguments->config);
    fmt::print("{}", arguments->json ? status : service::to_table(status));
    return 0;
  });
}

const Registration registration(82, "status", "Show how a running service is doing", define);

}  // namespace
}  // namespace saccade::cli::status_command
