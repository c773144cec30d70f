#include "hal/backends/opencl/tokens.h"

#include <numeric>

namespace saccade::hal::opencl {
namespace {

constexpr int kChannelAxis = 1, kTokenAxis = 3;
/// Views of tokens have no such axis, so a position can carry the head in it.
constexpr int kHeadAxis = 4;

/// For a kernel that has no partial vectors.
int whole_lanes(std::int64_t size, const Target& target) {
  const int lanes = target.lanes_for(size);
  return size % lanes == 0 ? lanes : 1;
}

}  // namespace

Kernel generate(const LayerNorm& op, const Target& target) {
  Kernel kernel(target, {"layer_norm"}, whole_lanes(channel_count(op.input), target));
  kernel.define("CHANNELS", channel_count(op.input));
  kernel.define("CENTRED", op.centred);
  kernel.define("EPSILON", literal(op.epsilon));
  kernel.table("scale", "float", op.scale);
  kernel.table("shift", "float", op.shift);
  kernel.input("in", op.input, kChannelAxis);
  kernel.output("out", op.output, kChannelAxis);
  kernel.walk({{kTokenAxis, token_count(op.input)}});
  return kernel;
}

Kernel generate(const Attention& op, const Target& target) {
  constexpr int kMostVectors = 8;
  const int lanes = whole_lanes(std::gcd(op.key_depth(), op.value_depth()), target);
  int run = kMostVectors * lanes;
  while (op.value_depth() % run != 0) run -= lanes;
  Kernel kernel(target, {"attention"}, lanes);
  kernel.define("RUN", run);
  kernel.define("KEY_DEPTH", op.key_depth());
  kernel.define("VALUE_DEPTH", op.value_depth());
  kernel.define("WINDOW_QUERIES", op.window_queries());
  kernel.define("WINDOW_KEYS", op.window_keys());
  kernel.define("SCORE_SCALE", literal(op.scale));
  kernel.input("queries", op.queries, kChannelAxis);
  kernel.input("keys", op.keys, kChannelAxis);
  kernel.input("values", op.values, kChannelAxis);
  kernel.output("out", op.output, kChannelAxis);
  kernel.walk(
      {{kTokenAxis, token_count(op.queries)}, {kChannelAxis, op.value_depth(), run}, {kHeadAxis, op.heads}});
  return kernel;
}

Kernel generate(const DeformableAttention& op, const Target& target) {
  const int lanes = whole_lanes(op.depth(), target);
  Kernel kernel(target, {"bilinear", "deformable_attention"}, lanes);
  kernel.define("DEPTH", op.depth());
  kernel.define("POINTS", op.points());
  kernel.table("maps", "int", op.point_maps());
  kernel.input("values", op.values, kChannelAxis);
  kernel.input("offsets", op.offsets, -1);
  kernel.input("logits", op.logits, -1);
  kernel.input("centres", op.centres, -1);
  kernel.input("sizes", op.sizes, -1);
  kernel.output("out", op.output, kChannelAxis);
  kernel.walk(
      {{kChannelAxis, op.depth(), lanes}, {kHeadAxis, op.heads}, {kTokenAxis, token_count(op.output)}});
  return kernel;
}

}  // namespace saccade::hal::opencl
