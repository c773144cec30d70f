// Short streams whose every pixel is known. They need no video encoder, which some boards lack.
#pragma once

#include <string>

#include "runtime/image/image.h"

namespace saccade::doctor {

constexpr int kTestCardWidth = 320, kTestCardHeight = 240;

/// An H.264 byte stream of coloured squares, which move with each frame.
std::string test_card_stream(int frames);

/// Whether every square of `image` has its colour for that frame, under either colour matrix.
bool is_test_card(const Image& image, int frame);

/// The same squares in softer colours, as an HTTP camera's multipart stream of JPEGs.
std::string test_card_mjpeg(int frames);

/// It is strict enough to tell JPEG's full range from video's.
bool is_jpeg_test_card(const Image& image, int frame);

}  // namespace saccade::doctor
