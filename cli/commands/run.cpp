// saccade run: the service.
#include <memory>

#include "cli/support/command.h"
#include "pipelines/core/standard_output.h"
#include "pipelines/doctor/route_vetting.h"
#include "pipelines/service/service.h"
#include "pipelines/sources/common/jetson.h"

namespace saccade::cli::run_command {
namespace {

void define(Command& command) {
  const auto config = std::make_shared<std::string>();
  command.option("CONFIG", config.get(), "The YAML file; SIGHUP reads it again", Command::required);
  command.run([config] {
    reserve_standard_output();
    if (sources::is_jetson()) sources::set_route_vetting(doctor::vet_routes_for);
    return service::run_service(*config, SACCADE_VERSION);
  });
}

const Registration registration(80, "run", "Run the cameras, models and outputs of a configuration", define);

}  // namespace
}  // namespace saccade::cli::run_command
