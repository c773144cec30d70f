// saccade models: lists the catalogue, and downloads from it.
#include <fmt/core.h>

#include <cstdlib>
#include <memory>

#include "base/join.h"
#include "base/log.h"
#include "cli/support/command.h"
#include "cli/support/progress.h"
#include "cli/support/pull.h"

namespace saccade::cli::models_command {
namespace {

int list() {
  constexpr const char* kRow = "{:<17}{:>7}  {:<8}{}\n";
  fmt::print(kRow, "NAME", "SIZE", "PULLED", "WHAT IT IS");
  for (const load::CatalogueEntry& entry : load::catalogue()) {
    double megabytes = 0;
    for (const load::CatalogueFile& file : entry.files) megabytes += static_cast<double>(file.bytes) / 1e6;
    fmt::print(kRow, entry.name, fmt::format("{:.1f} MB", megabytes),
               load::pulled_card(entry).empty() ? "no" : "yes", entry.summary);
  }
  return 0;
}

int pull(const std::string& name) {
  const load::CatalogueEntry* entry = load::find_in_catalogue(name);
  if (entry == nullptr) {
    std::vector<std::string> names;
    for (const load::CatalogueEntry& other : load::catalogue()) names.push_back(other.name);
    throw InputError(fmt::format("the catalogue has no model named {}. It has: {}", name, join(names)));
  }
  const char* mirror = std::getenv("SACCADE_MODELS_MIRROR");
  Progress bar;
  const std::string card = pull_model(*entry, load::models_folder(), mirror != nullptr ? mirror : "",
                                      [&](const auto&... state) { bar.update(state...); });
  bar.clear();
  log::info("{0} is ready: use it as --model {0}", name);
  fmt::print("{}\n", card);
  return 0;
}

void define(Command& command) {
  command.subcommand("list", "Show the models that can be pulled").run(list);
  Command pulling =
      command.subcommand("pull", "Download a model from its publisher, and print its card's path");
  const auto name = std::make_shared<std::string>();
  pulling.option("NAME", name.get(), "A name from `saccade models list`", Command::required);
  pulling.run([name] { return pull(*name); });
}

const Registration registration(120, "models", "List and download ready-made detectors", define);

}  // namespace
}  // namespace saccade::cli::models_command
