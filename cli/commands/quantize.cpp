// saccade quantize: a model and some frames in, a checked INT8 .sac file out.
#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "cli/support/command.h"
#include "cli/support/progress.h"
#include "cli/support/table.h"
#include "pipelines/core/standard_output.h"
#include "pipelines/sources/inputs.h"
#include "runtime/load/quantise_file.h"

namespace saccade::cli::quantize_command {
namespace {

struct Arguments : load::QuantiseJob {
  std::vector<std::string> calibration;
  bool json = false;
};

load::QuantisedFile quantise_with_progress(Arguments arguments) {
  Progress progress;
  arguments.progress = [&](const std::string& what, std::int64_t done, std::int64_t total) {
    progress.update(what, done, total);
    if (done == total) progress.clear();
  };
  if (!arguments.calibration.empty())
    arguments.open_calibration = [&] { return sources::open_inputs(arguments.calibration); };
  return load::quantise_file(arguments);
}

int run(const Arguments& arguments) {
  if (arguments.json) reserve_standard_output();
  const load::QuantisedFile file = quantise_with_progress(arguments);
  if (arguments.json)
    print_json(load::to_json(file));
  else
    fmt::print("{}Wrote {} ({:.2f} MB)\n", quant::to_text(file.report), arguments.output,
               static_cast<double>(file.bytes) / 1e6);
  return 0;
}

void define(Command& command) {
  const auto arguments = std::make_shared<Arguments>();
  command.model_options(arguments->model);
  command.option("--calibration", &arguments->calibration,
                 "A folder, video or camera; repeatable. Needed unless the file has its own scales");
  command.option("--max-loss", &arguments->max_loss,
                 "The most AP points that it may lose, by its own estimate (1.0)");
  command.option("--report", &arguments->report,
                 "Write this HTML page, with the frames that differ most and each layer's error");
  command.option("-o,--output", &arguments->output, "The .sac file to write", Command::required);
  command.option("--random-weights", &arguments->random_weights,
                 "Make a file for timing only, calibrated on noise");
  command.option("--json", &arguments->json, "Print the result as JSON");
  command.run([arguments] { return run(*arguments); });
}

const Registration registration(30, "quantize", "Make a checked INT8 .sac file that runs on every board",
                                define);

}  // namespace
}  // namespace saccade::cli::quantize_command
