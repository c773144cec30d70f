#include "runtime/load/quantise_file.h"

#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/files.h"
#include "runtime/formats/sac/sac.h"
#include "runtime/load/open.h"
#include "runtime/quant/html_page.h"

namespace saccade::load {
namespace {

void require_writable(const std::string& path) {
  const std::filesystem::path folder = std::filesystem::absolute(path).parent_path();
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) throw InputError(path + " is a folder");
  if (!std::filesystem::is_directory(folder, ignored) || access(folder.c_str(), W_OK) != 0)
    throw InputError(fmt::format("{} cannot be written: its folder is missing or read-only", path));
}

/// Quantising can take minutes, so mistakes are found first.
void check_job(const QuantiseJob& job) {
  if (!(job.max_loss >= 0)) throw InputError("--max-loss must be 0 or more AP points");
  if (extension_of(job.output) != ".sac") throw InputError(job.output + " must end in .sac");
  const std::string& precision = job.model.precision;
  if (precision == "fp32" || precision == "fp16")
    throw InputError("quantize makes INT8; give --precision " + precision + " when you run the result");
  require_writable(job.output);
  if (job.report.empty()) return;
  const std::string extension = extension_of(job.report);
  if (extension != ".html" && extension != ".htm") throw InputError(job.report + " must end in .html");
  require_writable(job.report);
}

quant::QuantiseReport quantise_model(Model& model, const QuantiseJob& job) {
  hal::BackendRequest request = engine::backend_request(model.options);
  request.precision.reset();  // a board without INT8 still calibrates, and its CPU checks
  const std::unique_ptr<hal::Backend> backend = hal::open_backend(request);
  if (job.random_weights) return quant::quantise_on_noise(model, *backend);

  quant::QuantiseOptions options;
  options.max_loss = job.max_loss;
  options.in_detail = !job.report.empty();
  options.progress = job.progress;
  const std::unique_ptr<FrameSource> frames = job.open_calibration ? job.open_calibration() : nullptr;
  return quant::quantise(model, backend->choice(), frames.get(), options);
}

}  // namespace

QuantisedFile quantise_file(const QuantiseJob& job) {
  check_job(job);
  OpenOptions open;
  open.random_weights = job.random_weights;
  Model model = load_to_run(job.model, open);
  const quant::QuantiseReport report = quantise_model(model, job);
  const std::string bytes = sac::encode_sac(model);
  std::vector<std::pair<std::string, std::string>> files{{job.output, bytes}};
  if (!job.report.empty()) files.emplace_back(job.report, quant::to_html(report));
  write_files(files);
  return {report, bytes.size()};
}

nlohmann::ordered_json to_json(const QuantisedFile& file) {
  using Json = nlohmann::ordered_json;
  const quant::QuantiseReport& report = file.report;
  return {{"verified", report.loss.has_value()},
          {"estimated_loss", report.loss ? Json(*report.loss) : Json()},
          {"int8_share", report.int8_share},
          {"kept_layers", report.kept_layers()},
          {"unseen_classes", report.unseen_classes},
          {"bytes", file.bytes}};
}

}  // namespace saccade::load
