// Weights for timing a network that has none. Zeros or saturated numbers would flatter a chip's power and
// clocks, and an empty head would leave NMS nothing to do.
#pragma once

#include <cstdint>
#include <vector>

#include "runtime/graph/model.h"

namespace saccade::synthetic {

/// RGB rows with no padding: coloured blocks of several sizes. It looks the same at any resolution.
std::vector<std::uint8_t> noise_image(int width, int height, std::uint32_t seed);

/// Gives weights to the convolutions that have none, so that every layer's output keeps a spread near 1.
void randomise_weights(Model& model, std::uint32_t seed);

/// Runs the model once on a 1080p `noise_image`, on the backend that its options ask for, and sets the
/// convolutions of its head so that about `kRandomCandidates` score over 0.25 on such images.
void aim_random_head(Model& model);

constexpr int kRandomCandidates = 300;

}  // namespace saccade::synthetic
