// What every subcommand that runs a model takes: the model options, and --calibration.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cli/support/command.h"
#include "runtime/engine/target.h"
#include "runtime/load/open.h"

namespace saccade::cli {

struct ModelArguments {
  ModelOptions model;
  std::vector<std::string> calibration;

  void add_to(Command& command);

  /// `load::choose_target`, calibrating on --calibration with a progress bar.
  engine::Target choose_target(Model& loaded, load::OpenOptions open = {}) const;
  /// Loads the model, and then `load::open_engine`, likewise.
  std::shared_ptr<engine::Engine> open_detector(const load::OpenOptions& open,
                                                engine::Options options = {}) const;
};

}  // namespace saccade::cli
