// Convolutions that one fused kernel runs: what each needs of the tensors before it, and where those lie in
// shared memory. Pure functions.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "hal/backends/cuda/cost.h"
#include "hal/backends/cuda/kernels/fused.h"
#include "hal/backends/cuda/task.h"

namespace saccade::hal::cuda {

/// What a tile depends on of an image, along one axis: for the tile's pixel `i`, the image's from
/// `i * scale - before` to `i * scale + after`.
struct Reach {
  int scale = 0;  ///< 0 while nothing is needed.
  int before = 0, after = 0;

  int count(int tile) const { return (tile - 1) * scale + before + after + 1; }
};

struct Footprint {
  Reach y, x;
};

/// One way to run a chain.
struct ChainTile {
  int height = 1, width = 1;  ///< In the last output.
  int threads = 0;
  int shared = 0;
  int blocks_at_once = 1;  ///< On one multiprocessor.

  std::string name() const;
};

struct Chain {
  /// Some channels of a buffer, held in shared memory.
  struct Map {
    View pixel;  ///< All the channels of the buffer's image.
    Footprint footprint;
    int first_unit = 0, end_unit = 0;
    int first_stage = 0, last_stage = 0;  ///< Its life.
    std::vector<char> padding;            ///< For each channel of the buffer.

    bool narrow() const { return pixel.strides[3] < kUnit; }
    /// An odd number of units puts the eight pixels that `ldmatrix` reads together in different banks.
    int pitch() const { return narrow() ? 4 : ((end_unit - first_unit) | 1) * kUnit; }
  };

  struct Load {
    int map = 0, first_unit = 0, units = 0;
    Footprint footprint;
    std::optional<View> halved;  ///< What it reads in place of the map's buffer, each pixel of it four times.
  };

  struct Stage {
    Conv conv;
    Footprint footprint;
    int input = -1, output = -1, residual = -1;  ///< Maps.
    std::uint32_t stored_units = 0;
    bool depthwise = false, thin = false;
    bool padded = false;  ///< A later window reads its output outside the image.
    int steps = 0, groups = 0;

    int group_width() const { return thin ? 16 : 32; }
    bool resident() const { return steps <= resident_steps(thin); }
    int cells(const ChainTile& tile) const {
      return footprint.y.count(tile.height) * footprint.x.count(tile.width);
    }
    int weight_bytes() const { return groups * steps * group_width() * 2 * kUnit; }
  };

  std::vector<Map> maps;
  std::vector<Load> loads;
  std::vector<Stage> stages;
  bool gated = false;         ///< The first stage is a gate.
  int height = 0, width = 0;  ///< What the tiles must cover.
  Multiply multiply = Multiply::int8_m16n8k32;

  FusedKind kind() const;
  int weight_bytes() const;
  /// Whether a layer is neither 1x1 nor depthwise.
  bool has_dense_windows() const;
  /// The channels that a load reads.
  View view_of(const Load& load) const;
  dim3 grid(const ChainTile& tile, int samples) const;
  std::string key(int samples) const;
};

/// Whether the fused kernel could run this layer.
bool is_chainable(const Conv& conv, const Planning& planning);

/// `stored_units` says for each of `convs` which units of its channels are read outside the chain. Gives
/// nothing where they do not form one piece of work for a tile.
std::optional<Chain> make_chain(const std::vector<const Conv*>& convs,
                                const std::vector<std::uint32_t>& stored_units, bool gated,
                                const Planning& planning);

/// Has the chain do an upsampling as it loads. False, with no change, where it cannot.
bool take_over(const Doubling& doubling, Chain& chain);

/// The tiles that are worth considering, and fit the GPU.
std::vector<ChainTile> chain_tiles(const Chain& chain, const Gpu& gpu);

/// Sets all of `params` that depends on the tile.
void lay_out(const Chain& chain, const ChainTile& tile, FusedParams& params);

Cost chain_cost(const Chain& chain, const ChainTile& tile, int samples, const Gpu& gpu,
                std::string* terms = nullptr);

/// Where a gated chain writes which cells are live, and what a gate's number must exceed.
struct Gating {
  View live;
  float floor = 0;
};

/// Gives nothing where no tile fits. `backwards` is as FusedConv's.
std::optional<Task> chain_task(const Chain& chain, const std::optional<Gating>& gating, bool backwards,
                               const Planning& planning);

}  // namespace saccade::hal::cuda
