// A short H.264 stream whose every pixel is known. It needs no encoder, which some boards lack.
#pragma once

#include <string>

#include "runtime/image/image.h"

namespace saccade::doctor {

constexpr int kTestCardWidth = 320, kTestCardHeight = 240;

/// A byte stream of coloured squares, which move with each frame.
std::string test_card_stream(int frames);

/// Whether every square of `image` has its colour for that frame, under either colour matrix.
bool is_test_card(const Image& image, int frame);

}  // namespace saccade::doctor
