// saccade quantize: a model and some frames in, a checked INT8 .sac file out.
#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/files.h"
#include "cli/support/command.h"
#include "cli/support/progress.h"
#include "cli/support/table.h"
#include "pipelines/core/standard_output.h"
#include "pipelines/sources/inputs.h"
#include "runtime/engine/target.h"
#include "runtime/formats/sac/sac.h"
#include "runtime/load/open.h"
#include "runtime/quant/quantise.h"

namespace saccade::cli::quantize_command {
namespace {

struct Arguments {
  ModelOptions model;
  std::vector<std::string> calibration;
  double max_loss = quant::QuantiseOptions().max_loss;
  std::string report, output;
  bool random_weights = false;
  bool json = false;
};

void require_writable(const std::string& path) {
  const std::filesystem::path folder = std::filesystem::absolute(path).parent_path();
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) throw InputError(path + " is a folder");
  if (!std::filesystem::is_directory(folder, ignored) || access(folder.c_str(), W_OK) != 0)
    throw InputError(fmt::format("{} cannot be written: its folder is missing or read-only", path));
}

/// Quantising can take minutes, so mistakes are found first.
void check(const Arguments& arguments) {
  if (!(arguments.max_loss >= 0)) throw InputError("--max-loss must be 0 or more AP points");
  if (extension_of(arguments.output) != ".sac") throw InputError(arguments.output + " must end in .sac");
  const std::string& precision = arguments.model.precision;
  if (precision == "fp32" || precision == "fp16")
    throw InputError("quantize makes INT8; give --precision " + precision + " when you run the result");
  require_writable(arguments.output);
  if (arguments.report.empty()) return;
  const std::string extension = extension_of(arguments.report);
  if (extension != ".html" && extension != ".htm") throw InputError(arguments.report + " must end in .html");
  require_writable(arguments.report);
}

quant::QuantiseReport quantise_model(Model& model, const Arguments& arguments) {
  hal::BackendRequest request = engine::backend_request(model.options);
  request.precision.reset();  // a board without INT8 still calibrates, and its CPU checks
  const std::unique_ptr<hal::Backend> backend = hal::open_backend(request);
  if (arguments.random_weights) return quant::quantise_on_noise(model, *backend);

  Progress progress;
  quant::QuantiseOptions options;
  options.max_loss = arguments.max_loss;
  options.layer_errors = !arguments.report.empty();
  options.progress = [&](const std::string& what, std::int64_t done, std::int64_t total) {
    progress.update(what, done, total);
    if (done == total) progress.clear();
  };
  const std::unique_ptr<FrameSource> frames =
      arguments.calibration.empty() ? nullptr : sources::open_inputs(arguments.calibration);
  return quant::quantise(model, backend->choice(), frames.get(), options);
}

nlohmann::ordered_json to_json(const quant::QuantiseReport& report, std::size_t bytes) {
  using Json = nlohmann::ordered_json;
  return {{"verified", report.loss.has_value()},
          {"estimated_loss", report.loss ? Json(*report.loss) : Json()},
          {"int8_share", report.int8_share},
          {"kept_layers", report.kept_layers()},
          {"unseen_classes", report.unseen_classes},
          {"bytes", bytes}};
}

int run(const Arguments& arguments) {
  check(arguments);
  if (arguments.json) reserve_standard_output();
  load::OpenOptions open;
  open.random_weights = arguments.random_weights;
  Model model = load::load_to_run(arguments.model, open);
  const quant::QuantiseReport report = quantise_model(model, arguments);
  const std::string bytes = sac::encode_sac(model);
  std::vector<std::pair<std::string, std::string>> files{{arguments.output, bytes}};
  if (!arguments.report.empty()) files.emplace_back(arguments.report, quant::to_html(report));
  write_files(files);
  if (arguments.json)
    print_json(to_json(report, bytes.size()));
  else
    fmt::print("{}Wrote {} ({:.2f} MB)\n", quant::to_text(report), arguments.output,
               static_cast<double>(bytes.size()) / 1e6);
  return 0;
}

void define(Command& command) {
  const auto arguments = std::make_shared<Arguments>();
  command.model_options(arguments->model);
  command.option("--calibration", &arguments->calibration,
                 "A folder, video or camera; repeatable. Needed unless the file has its own scales");
  command.option("--max-loss", &arguments->max_loss,
                 "The most AP points that it may lose, by its own estimate (1.0)");
  command.option("--report", &arguments->report, "Draw the error by layer in this HTML file");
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
