// Lettering at any size, in DejaVu Sans. The font is built into the program, so a bare board has it too.
#pragma once

#include <cstdint>
#include <string_view>

#include "runtime/image/image.h"

namespace saccade::drawing {

struct Colour {
  std::uint8_t red, green, blue;
};

/// Whether the font has every character. It draws a box for one that it lacks, as it does for Chinese.
bool can_spell(std::string_view text);

/// With a margin at each end.
int text_width(std::string_view text, int height);

/// `x` and `y` are the top left of a line `height` pixels tall. It is clipped to the image.
void draw_text(Image& image, std::string_view text, int x, int y, int height, Colour colour);

}  // namespace saccade::drawing
