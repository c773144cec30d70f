// The definitions of a transformer's operations. C++14.
//
// Tokens are the pixels of an image of one row, so that a linear layer is a 1x1 convolution of them.
#pragma once

#include "hal/portable/axial.h"
#include "hal/portable/bilinear.h"

namespace saccade {
namespace hal {

/// An image of one row.
struct Tokens {
  Tensor tensor;

  SACCADE_PORTABLE Cell cell(int token, int channel) const {
    return advance(advance({0, 0}, tensor.steps.along[3], token), tensor.steps.along[1], channel);
  }
  SACCADE_PORTABLE float load(int64_t sample, int token, int channel) const {
    return tensor.load(sample, cell(token, channel));
  }
  SACCADE_PORTABLE void store(int64_t sample, int token, int channel, float real) const {
    tensor.store(sample, cell(token, channel), real);
  }
};

/// A call computes one token.
struct LayerNormKernel {
  Tokens input, output;
  const float *scale, *shift;
  int channels;
  float epsilon;
  bool centred;

  SACCADE_PORTABLE void operator()(int64_t sample, int64_t index) const {
    const int token = static_cast<int>(index);
    float sum = 0, squares = 0;
    for (int c = 0; c < channels && centred; ++c) sum += input.load(sample, token, c);
    const float mean = sum / static_cast<float>(channels);
    for (int c = 0; c < channels; ++c) {
      const float x = input.load(sample, token, c) - mean;
      squares = fmaf(x, x, squares);
    }
    const float gain = 1.F / sqrtf(squares / static_cast<float>(channels) + epsilon);
    for (int c = 0; c < channels; ++c)
      output.store(sample, token, c, fmaf((input.load(sample, token, c) - mean) * gain, scale[c], shift[c]));
  }
};

/// A call computes up to kRun channels of one head, for one query.
struct AttentionKernel {
  static constexpr int kRun = 16;

  Tokens queries, keys, values, output;
  int heads, key_depth, value_depth;
  int window_queries, window_keys;
  float scale;

  SACCADE_PORTABLE int runs() const { return (value_depth + kRun - 1) / kRun; }

  SACCADE_PORTABLE void operator()(int64_t sample, int64_t index) const {
    const int first = static_cast<int>(index % runs()) * kRun;
    const int head = static_cast<int>(index / runs() % heads),
              query = static_cast<int>(index / runs() / heads);
    const int first_key = query / window_queries * window_keys, end = first_key + window_keys;
    float peak = -INFINITY, total = 0, sums[kRun] = {};
    for (int key = first_key; key < end; ++key) peak = fmaxf(peak, score(sample, head, query, key));
    for (int key = first_key; key < end; ++key) {
      const float weight = SoftmaxKernel::weight(score(sample, head, query, key) - peak);
      total += weight;
      SACCADE_UNROLL
      for (int i = 0; i < kRun; ++i)
        if (first + i < value_depth)
          sums[i] = fmaf(weight, values.load(sample, key, head * value_depth + first + i), sums[i]);
    }
    SACCADE_UNROLL
    for (int i = 0; i < kRun; ++i)
      if (first + i < value_depth)
        output.store(sample, query, head * value_depth + first + i, sums[i] / total);
  }

  SACCADE_PORTABLE float score(int64_t sample, int head, int query, int key) const {
    float sum = 0;
    for (int c = head * key_depth; c < (head + 1) * key_depth; ++c)
      sum = fmaf(queries.load(sample, query, c), keys.load(sample, key, c), sum);
    return sum * scale;
  }
};

/// The map that a sampling point lies on.
struct PointMap {
  int first;  ///< Its first token.
  int height, width;

  /// For a place from 0 to 1 across and down.
  SACCADE_PORTABLE Bilinear taps(float x, float y) const {
    return bilinear(fmaf(x, static_cast<float>(width), -0.5F), fmaf(y, static_cast<float>(height), -0.5F),
                    width, height);
  }
};

/// A call computes one output element.
struct DeformableAttentionKernel {
  Tokens values, offsets, logits, centres, sizes, output;
  const PointMap* maps;  ///< One for each point.
  int heads, depth, points;

  SACCADE_PORTABLE void operator()(int64_t sample, int64_t index) const {
    const int channel = static_cast<int>(index % (heads * depth)),
              query = static_cast<int>(index / (heads * depth));
    const int first = channel / depth * points;
    float peak = -INFINITY, total = 0, sum = 0;
    for (int i = 0; i < points; ++i) peak = fmaxf(peak, logits.load(sample, query, first + i));
    for (int i = 0; i < points; ++i) {
      const float weight = SoftmaxKernel::weight(logits.load(sample, query, first + i) - peak);
      const Bilinear taps =
          maps[i].taps(place(sample, query, first + i, 0), place(sample, query, first + i, 1));
      total += weight;
      SACCADE_UNROLL
      for (int tap = 0; tap < 4; ++tap)
        if (taps.share[tap] != 0)
          sum = fmaf(weight * taps.share[tap], values.load(sample, maps[i].first + taps.cell[tap], channel),
                     sum);
    }
    output.store(sample, query, channel, sum / total);
  }

  /// `point` counts through the heads' points.
  SACCADE_PORTABLE float place(int64_t sample, int query, int point, int axis) const {
    return fmaf(offsets.load(sample, query, 2 * point + axis), sizes.load(sample, query, axis),
                centres.load(sample, query, axis));
  }
};

}  // namespace hal
}  // namespace saccade
