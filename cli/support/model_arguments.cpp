#include "cli/support/model_arguments.h"

#include "cli/support/progress.h"
#include "pipelines/sources/inputs.h"
#include "runtime/engine/engine.h"

namespace saccade::cli {

void ModelArguments::add_to(Command& command) {
  command.model_options(model);
  command.option("--calibration", &calibration,
                 "First quantise to INT8 on this folder, video or camera; repeatable");
}

engine::Target ModelArguments::choose_target(Model& loaded, load::OpenOptions open) const {
  const std::unique_ptr<FrameSource> frames =
      calibration.empty() ? nullptr : sources::open_inputs(calibration);
  Progress progress;
  open.calibration = frames.get();
  open.progress = [&](const std::string& what, std::int64_t done, std::int64_t total) {
    progress.update(what, done, total);
    if (done == total) progress.clear();
  };
  return saccade::load::choose_target(loaded, open);
}

std::shared_ptr<engine::Engine> ModelArguments::open_detector(const load::OpenOptions& open,
                                                              engine::Options options) const {
  Model loaded = load::load_to_run(model, open);
  plan::require_head(loaded);
  engine::Target target = choose_target(loaded, open);
  return std::make_shared<engine::Engine>(std::move(loaded), std::move(target), std::move(options));
}

}  // namespace saccade::cli
