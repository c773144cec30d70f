// Layer norm, attention and deformable attention. Each works on a tile of tokens in scratch memory.
#include <algorithm>

#include "hal/backends/cpu/operand.h"
#include "hal/backends/cpu/plan.h"

namespace saccade::hal::cpu {
namespace {

bool are_pixel_matrices(const Views& views) {
  return std::all_of(views.begin(), views.end(), [](const View* view) { return is_pixel_matrix(*view); });
}

/// The matrix that starts at a token and a channel.
Matrix tokens_from(const View& view, const Operand& operand, int sample, int token, int channel) {
  const bool each_channel = view.scale.size() > 1 || view.zero_point.size() > 1;
  return operand.at(sample, {token * view.strides[3] + channel, each_channel ? channel : 0});
}

void convert_tokens(const Kernels& kernels, const Matrix& from, const Matrix& to, int rows, int columns) {
  kernels.map({Map::Op::first, from, {}, to}, {0, rows, 0, columns});
}

int tiles_of(int count, int tile) { return (count + tile - 1) / tile; }

/// Each task packs one head's keys and values as if they were weights, and takes a block of queries through
/// both products a tile at a time, so the scores never leave the first-level cache.
class Attender {
 public:
  Attender(const Attention& op, const Kernels& kernels, const host::Context& context)
      : op_(op),
        kernels_(kernels),
        memory_(context.memory),
        pool_(context.pool),
        queries_(pixel_matrix(op.queries, memory_)),
        keys_(pixel_matrix(op.keys, memory_)),
        values_(pixel_matrix(op.values, memory_)),
        output_(pixel_matrix(op.output, memory_)),
        key_panels_(op.key_depth(), op.window_keys(), kernels),
        value_panels_(op.window_keys(), op.value_depth(), kernels),
        pitch_(key_panels_.count * key_panels_.width + 4 * kMaxLanes) {
    const int wanted = pool_.threads() == 1 ? 1 : tiles_of(2 * pool_.threads(), op.heads * op.windows);
    block_ = tiles_of(tiles_of(op.window_queries(), wanted), kTilePixels) * kTilePixels;
    const std::int64_t row =
        pitch_ + std::max(op.key_depth(), op.value_depth()) + kMaxTileVectors * kMaxLanes;
    memory_.reserve_scratch(sizeof(float) *
                            (key_panels_.floats() + value_panels_.floats() + kTilePixels * row));
  }

  void operator()(host::Sample& sample) const {
    const int blocks = tiles_of(op_.window_queries(), block_);
    pool_.run(std::int64_t{blocks} * op_.heads * op_.windows, [&](std::int64_t task, int thread) {
      const auto matrix = static_cast<int>(task / blocks);
      run_block(sample.index, matrix / op_.heads, matrix % op_.heads,
                static_cast<int>(task % blocks) * block_, static_cast<float*>(memory_.scratch(thread)));
    });
  }

 private:
  /// A matrix of `length` rows, cut into the panels of columns that a `Multiply` reads.
  struct Panels {
    int length, columns, vectors, width, count;

    Panels(int rows, int all_columns, const Kernels& kernels)
        : length(rows),
          columns(all_columns),
          vectors(std::min(kernels.floats.most_vectors, tiles_of(columns, kernels.lanes))),
          width(vectors * kernels.lanes),
          count(tiles_of(columns, width)) {}

    std::int64_t start(int panel) const { return std::int64_t{panel} * (1 + length) * width; }
    std::int64_t floats() const { return start(count); }
    int columns_in(int panel) const { return std::min(width, columns - panel * width); }
  };

  /// sums = `rows`, which are `pitch` floats apart, times one panel.
  void multiply(const float* rows, int pitch, int count, const Panels& panels, const float* panel,
                float* sums) const {
    std::int32_t starts[kTilePixels];
    for (int i = 0; i < kTilePixels; ++i) starts[i] = std::min(i, count - 1) * pitch * 4;
    const std::int32_t run = 0;
    kernels_.floats.by_vectors[panels.vectors - 1]({reinterpret_cast<const char*>(rows), starts, count, &run,
                                                    1, panels.length, reinterpret_cast<const char*>(panel),
                                                    sums});
  }

  void pack(int sample, int first_key, int head, float* keys, float* values) const {
    for (int panel = 0; panel < key_panels_.count; ++panel) {
      const int width = key_panels_.width;
      const Matrix turned{reinterpret_cast<char*>(keys + key_panels_.start(panel) + width), 4,
                          std::int64_t{4} * width};
      convert_tokens(kernels_,
                     tokens_from(op_.keys, keys_, sample, first_key + panel * width, head * op_.key_depth()),
                     turned, key_panels_.columns_in(panel), op_.key_depth());
    }
    for (int panel = 0; panel < value_panels_.count; ++panel) {
      const int width = value_panels_.width;
      convert_tokens(
          kernels_,
          tokens_from(op_.values, values_, sample, first_key, head * op_.value_depth() + panel * width),
          dense_matrix(values + value_panels_.start(panel) + width, width), op_.window_keys(),
          value_panels_.columns_in(panel));
    }
  }

  void run_block(int sample, int window, int head, int first, float* scratch) const {
    const FlushDenormals flush(true);
    const int depth = op_.key_depth(), end = std::min(first + block_, op_.window_queries());
    float *keys = scratch, *values = keys + key_panels_.floats(), *scores = values + value_panels_.floats();
    float *sums = scores + std::int64_t{kTilePixels} * pitch_, *staged = sums + kSums;
    pack(sample, window * op_.window_keys(), head, keys, values);
    for (int row = first; row < end; row += kTilePixels) {
      const int count = std::min(kTilePixels, end - row), query = window * op_.window_queries() + row;
      kernels_.map({Map::Op::affine,
                    tokens_from(op_.queries, queries_, sample, query, head * depth),
                    {},
                    dense_matrix(staged, depth),
                    {},
                    op_.scale,
                    0},
                   {0, count, 0, depth});
      for (int panel = 0; panel < key_panels_.count; ++panel) {
        const std::int64_t width = key_panels_.width;
        multiply(staged, depth, count, key_panels_, keys + key_panels_.start(panel), sums);
        for (std::int64_t i = 0; i < count; ++i)
          std::copy_n(sums + i * width, width, scores + i * pitch_ + panel * width);
      }
      for (std::int64_t i = 0; i < count; ++i) kernels_.softmax(scores + i * pitch_, op_.window_keys());
      for (int panel = 0; panel < value_panels_.count; ++panel) {
        const int width = value_panels_.width;
        multiply(scores, pitch_, count, value_panels_, values + value_panels_.start(panel), sums);
        convert_tokens(
            kernels_, dense_matrix(sums, width),
            tokens_from(op_.output, output_, sample, query, head * op_.value_depth() + panel * width), count,
            value_panels_.columns_in(panel));
      }
    }
  }

  static constexpr int kSums = kTilePixels * kMaxTileVectors * kMaxLanes;

  Attention op_;
  Kernels kernels_;
  host::HostMemory& memory_;
  host::ThreadPool& pool_;
  Operand queries_, keys_, values_, output_;
  Panels key_panels_, value_panels_;
  int pitch_;  ///< Of the rows of scores.
  int block_ = 0;
};

/// Each query's places become a list of rows and shares for each head, which one loop then blends.
class DeformableAttender {
 public:
  DeformableAttender(const DeformableAttention& op, const Kernels& kernels, const host::Context& context)
      : kernels_(kernels),
        memory_(context.memory),
        pool_(context.pool),
        plain_(op.bind(memory_).kernel),
        values_(pixel_matrix(op.values, memory_)),
        offsets_(pixel_matrix(op.offsets, memory_)),
        logits_(pixel_matrix(op.logits, memory_)),
        output_(pixel_matrix(op.output, memory_)),
        queries_(token_count(op.output)) {
    memory_.reserve_scratch(sizeof(Share) * 4 * plain_.points +
                            sizeof(float) * (channel_count(op.output) + plain_.points + 5 * kMaxLanes));
  }

  void operator()(host::Sample& sample) const {
    pool_.run_ranges(queries_, 8, [&](std::int64_t begin, std::int64_t end, int thread) {
      const FlushDenormals flush(true);
      for (std::int64_t query = begin; query < end; ++query)
        run_query(sample.index, static_cast<int>(query), static_cast<Share*>(memory_.scratch(thread)));
    });
  }

 private:
  void run_query(int sample, int query, Share* shares) const {
    const int points = plain_.points, depth = plain_.depth, channels = plain_.heads * depth;
    float *weights = reinterpret_cast<float*>(shares + std::int64_t{4} * points),
          *sums = weights + points + 4 * kMaxLanes;
    const Matrix all_offsets = offsets_.at(sample), all_logits = logits_.at(sample);
    const auto* offsets = reinterpret_cast<const float*>(all_offsets.data + query * all_offsets.row);
    const auto* logits = reinterpret_cast<const float*>(all_logits.data + query * all_logits.row);
    const float x = plain_.centres.load(sample, query, 0), y = plain_.centres.load(sample, query, 1);
    const float width = plain_.sizes.load(sample, query, 0), height = plain_.sizes.load(sample, query, 1);
    for (int column = 0; column < channels; column += depth, logits += points) {
      std::copy_n(logits, points, weights);
      kernels_.softmax(weights, points);
      int count = 0;
      for (int i = 0; i < points; ++i, offsets += 2) {
        const PointMap& map = plain_.maps[i];
        const Bilinear taps = bilinear((offsets[0] * width + x) * static_cast<float>(map.width) - 0.5F,
                                       (offsets[1] * height + y) * static_cast<float>(map.height) - 0.5F,
                                       map.width, map.height);
        for (int tap = 0; tap < 4; ++tap) {
          shares[count] = {map.first + taps.cell[tap], weights[i] * taps.share[tap]};
          count += shares[count].weight != 0 ? 1 : 0;
        }
      }
      kernels_.blend(values_.at(sample), column, depth, shares, count, sums + column);
    }
    Matrix output = output_.at(sample);
    output.data += query * output.row;
    convert_tokens(kernels_, dense_matrix(sums, channels), output, 1, channels);
  }

  Kernels kernels_;
  host::HostMemory& memory_;
  host::ThreadPool& pool_;
  DeformableAttentionKernel plain_;
  Operand values_, offsets_, logits_, output_;
  int queries_;
};

}  // namespace

Plan plan(const LayerNorm& op, const Kernels& kernels, const host::Context& context) {
  if (!are_pixel_matrices({&op.input, &op.output})) return {};
  const int channels = channel_count(op.input), pitch = (tiles_of(channels, kMaxLanes) + 1) * kMaxLanes;
  context.memory.reserve_scratch(sizeof(float) * kTilePixels * pitch);
  const auto run = [&pool = context.pool, &memory = context.memory, kernels, pitch,
                    tokens = token_count(op.input),
                    norm = Norm{context.memory.place(op.scale), context.memory.place(op.shift), channels,
                                op.epsilon, op.centred},
                    input = pixel_matrix(op.input, context.memory),
                    output = pixel_matrix(op.output, context.memory)](host::Sample& sample) {
    pool.run_ranges(tiles_of(tokens, kTilePixels), 2, [&](std::int64_t begin, std::int64_t end, int thread) {
      auto* rows = static_cast<float*>(memory.scratch(thread));
      for (std::int64_t first = begin * kTilePixels; first < end * kTilePixels; first += kTilePixels) {
        const int count = std::min<int>(kTilePixels, tokens - static_cast<int>(first));
        Matrix from = input.at(sample.index), to = output.at(sample.index);
        from.data += first * from.row;
        to.data += first * to.row;
        convert_tokens(kernels, from, dense_matrix(rows, pitch), count, norm.channels);
        for (std::int64_t row = 0; row < count; ++row) kernels.normalise(norm, rows + row * pitch);
        convert_tokens(kernels, dense_matrix(rows, pitch), to, count, norm.channels);
      }
    });
  };
  return host::Launch{run, "vector", ""};
}

Plan plan(const Attention& op, const Kernels& kernels, const host::Context& context) {
  constexpr int kLongestRow = 1 << 20;  // A tile's rows start at offsets of 32 bits.
  if (!are_pixel_matrices({&op.queries, &op.keys, &op.values, &op.output}) ||
      std::max(op.window_keys(), op.key_depth()) > kLongestRow)
    return {};
  return host::Launch{Attender(op, kernels, context), "panels", kernels.floats.instruction};
}

Plan plan(const DeformableAttention& op, const Kernels& kernels, const host::Context& context) {
  if (!are_pixel_matrices({&op.values, &op.offsets, &op.logits, &op.output}) ||
      op.offsets.type != Type::f32 || op.logits.type != Type::f32)
    return {};
  return host::Launch{DeformableAttender(op, kernels, context), "vector", kernels.floats.instruction};
}

}  // namespace saccade::hal::cpu
