// --roi and --tiles.
#pragma once

#include <string>

#include "cli/support/command.h"
#include "runtime/tiling/layout.h"

namespace saccade::cli {

struct LayoutArguments {
  std::string roi = "0,0,1,1", tiles = "1x1";

  void add_to(Command& command);
  /// Throws InputError.
  tiling::Layout parse() const;
};

}  // namespace saccade::cli
