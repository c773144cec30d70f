// Lettering at any size, from a built-in stroke font.
#pragma once

#include <cstdint>
#include <string_view>

#include "runtime/image/image.h"

namespace saccade::drawing {

struct Colour {
  std::uint8_t red, green, blue;
};

/// The font has printable ASCII. Any other character is drawn as a question mark.
int text_width(std::string_view text, int height);

/// `x` and `y` are the top left of a line `height` pixels tall. It is clipped to the image.
void draw_text(Image& image, std::string_view text, int x, int y, int height, Colour colour);

}  // namespace saccade::drawing
