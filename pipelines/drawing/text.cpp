#include "pipelines/drawing/text.h"

#define STB_TRUETYPE_IMPLEMENTATION
#define STBTT_STATIC
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-function"
#include <stb_truetype.h>
#pragma GCC diagnostic pop

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/utf8.h"

// The build names the font's file.
asm(".pushsection .rodata\n"
    ".globl saccade_font\n"
    ".hidden saccade_font\n"
    "saccade_font: .incbin \"" SACCADE_FONT
    "\"\n"
    ".popsection");
extern "C" __attribute__((visibility("hidden"))) const unsigned char saccade_font[];

namespace saccade::drawing {
namespace {

const stbtt_fontinfo& font() {
  static const stbtt_fontinfo loaded = [] {
    stbtt_fontinfo info;
    if (stbtt_InitFont(&info, saccade_font, 0) == 0) throw Error("this build's font is not a TrueType font");
    return info;
  }();
  return loaded;
}

/// A text's glyphs at one size, in pixels from the line's top left.
struct Line {
  struct Glyph {
    int index, x;
  };

  Line(std::string_view text, int height)
      : scale(stbtt_ScaleForPixelHeight(&font(), static_cast<float>(height))) {
    int ascent = 0;
    stbtt_GetFontVMetrics(&font(), &ascent, nullptr, nullptr);
    baseline = in_pixels(ascent);
    const int margin = height / 6;
    width = margin;
    for (const char32_t point : code_points(text)) {
      glyphs.push_back({stbtt_FindGlyphIndex(&font(), static_cast<int>(point)), width});
      int advance = 0;
      stbtt_GetGlyphHMetrics(&font(), glyphs.back().index, &advance, nullptr);
      width += in_pixels(advance);
    }
    width += margin;
  }

  int in_pixels(int font_units) const {
    return static_cast<int>(std::lround(static_cast<float>(font_units) * scale));
  }

  float scale;
  int baseline = 0, width = 0;
  std::vector<Glyph> glyphs;
};

void blend(std::uint8_t* pixel, Colour colour, int coverage) {
  for (const std::uint8_t value : {colour.red, colour.green, colour.blue}) {
    *pixel = static_cast<std::uint8_t>((*pixel * (255 - coverage) + value * coverage + 127) / 255);
    ++pixel;
  }
}

}  // namespace

bool can_spell(std::string_view text) {
  const std::u32string points = code_points(text);
  return std::all_of(points.begin(), points.end(), [](char32_t point) {
    return stbtt_FindGlyphIndex(&font(), static_cast<int>(point)) != 0;
  });
}

int text_width(std::string_view text, int height) { return Line(text, height).width; }

void draw_text(Image& image, std::string_view text, int x, int y, int height, Colour colour) {
  const Line line(text, height);
  std::vector<std::uint8_t> coverage;
  for (const Line::Glyph& glyph : line.glyphs) {
    if (x + glyph.x >= image.width) break;
    int left = 0, top = 0, right = 0, bottom = 0;
    stbtt_GetGlyphBitmapBox(&font(), glyph.index, line.scale, line.scale, &left, &top, &right, &bottom);
    const int columns = right - left, rows = bottom - top;
    coverage.assign(static_cast<std::size_t>(columns) * rows, 0);
    stbtt_MakeGlyphBitmap(&font(), coverage.data(), columns, rows, columns, line.scale, line.scale,
                          glyph.index);
    left += x + glyph.x;
    top += y + line.baseline;
    for (int row = std::max(0, top); row < std::min(image.height, top + rows); ++row)
      for (int column = std::max(0, left); column < std::min(image.width, left + columns); ++column)
        blend(image.row(row) + 3 * column, colour, coverage[(row - top) * columns + column - left]);
  }
}

}  // namespace saccade::drawing
