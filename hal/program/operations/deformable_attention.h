// Deformable attention: each query blends a few places of some maps.
#pragma once

#include <string>
#include <vector>

#include "hal/program/common/cost.h"
#include "hal/program/common/tokens.h"

namespace saccade::hal {

/// For each query and head, the sum over the points of softmax(logits) x the head's channels of `values`,
/// read bilinearly at centre + offset * size. A map reaches from 0 to 1 each way, with zeros beyond.
struct DeformableAttention {
  struct Level {
    int height = 1, width = 1, points = 1;
  };
  View values;          ///< The levels' cells, one level after another.
  View offsets;         ///< x and y, for each point of each level, for each head.
  View logits;          ///< One for each of those points.
  View centres, sizes;  ///< x and y.
  View output;
  std::vector<Level> levels;
  int heads = 1;

  int depth() const { return channel_count(values) / heads; }
  int points() const { return channel_count(logits) / heads; }
  std::vector<PointMap> point_maps() const {
    std::vector<PointMap> maps;
    int first = 0;
    for (const Level& level : levels) {
      maps.insert(maps.end(), level.points, {first, level.height, level.width});
      first += level.height * level.width;
    }
    return maps;
  }

  std::string name() const { return "deformable_" + to_string(values.type); }
  Views inputs() const { return {&values, &offsets, &logits, &centres, &sizes}; }
  Views outputs() const { return {&output}; }
  Cost cost() const { return {element_count(output) * points() * 4, 0}; }

  void check() const {
    check_tokens({&values, &offsets, &logits, &centres, &sizes, &output});
    std::int64_t cells = 0, each_head = 0;
    for (const Level& level : levels) {
      require(level.height >= 1 && level.width >= 1 && level.points >= 1, "one of its levels is empty");
      cells += checked_product({level.height, level.width});
      each_head += level.points;
    }
    require(cells == values.dims[3], "its levels do not add up to its values");
    require(heads >= 1 && values.dims[1] % heads == 0 && output.dims[1] == values.dims[1] &&
                logits.dims[1] == checked_product({heads, each_head}) &&
                offsets.dims[1] == 2 * logits.dims[1] && centres.dims[1] == 2 && sizes.dims[1] == 2,
            "its channels do not fit its heads and points");
    for (const View* view : {&offsets, &logits, &centres, &sizes})
      require(view->dims[3] == output.dims[3], "its inputs differ in their number of queries");
  }

  Bound<DeformableAttentionKernel> bind(Binder& binder) const {
    return {{bind_tokens(values, binder), bind_tokens(offsets, binder), bind_tokens(logits, binder),
             bind_tokens(centres, binder), bind_tokens(sizes, binder), bind_tokens(output, binder),
             binder.place(point_maps()), heads, depth(), points()},
            element_count(output)};
  }
};

}  // namespace saccade::hal
