#include "cli/support/layout_arguments.h"

#include <fmt/core.h>

#include <cstdio>

namespace saccade::cli {

void LayoutArguments::add_to(Command& command) {
  command.option("--roi", &roi, "Look only here: X1,Y1,X2,Y2, in fractions of the upright picture");
  command.option("--tiles", &tiles, "Look for small objects in overlapping tiles too: auto, or COLUMNSxROWS");
}

tiling::Layout LayoutArguments::parse() const {
  std::vector<double> edges(4);
  char more = 0;
  const bool four = std::sscanf(roi.c_str(), "%lf ,%lf ,%lf ,%lf %c", &edges[0], &edges[1], &edges[2],
                                &edges[3], &more) == 4;
  const std::optional<tiling::Roi> area = four ? tiling::make_roi(edges) : std::nullopt;
  if (!area) throw InputError(fmt::format("--roi is '{}', but must be {}", roi, tiling::kRoiRule));
  const std::optional<tiling::Tiles> grid = tiling::parse_tiles(tiles);
  if (!grid) throw InputError(fmt::format("--tiles is '{}', but must be {}", tiles, tiling::kTilesRule));
  return {*area, *grid};
}

}  // namespace saccade::cli
