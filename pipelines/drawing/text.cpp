#include "pipelines/drawing/text.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <vector>

namespace saccade::drawing {
namespace {

/// Each glyph is strokes, parted by spaces, and each stroke is points of two digits: x, then y downwards.
/// Capitals run from y = 0 to the baseline at 6, small letters start at 2, and tails end at 8.
// clang-format off
constexpr std::string_view kGlyphs[] = {
    "", "0004 0606", "0001 2021", "1016 3036 0242 0444", "4111021333443505 2026", "0640 0001 4546",   //  !"#$%
    "461211203132040516264443", "0001", "10020416", "00121406", "2125 0244 0442", "2125 0343",        // &'()*+
    "151607", "0333", "0606", "0630", "103041453616050110", "112026 1636",                            // ,-./01
    "01103041420646", "0110304142334445361605 2333", "36300444", "400003123243453616 1605",           // 2345
    "30200205163645443303", "004016", "13020110304142331304051636454433",                             // 678
    "16264441301001021343", "0202 0606", "1212 151607", "310335", "0242 0444", "013305",              // 9:;<=>
    "011030414223 2324 2626", "3616050110304144242242",                                               // ?@
    "062046 1434", "000636454433 0030414233 0333", "4130100105163645", "00063645413000",              // ABCD
    "40000646 0333", "400006 0333", "41301001051636454323", "0006 4046 0343", "1016 0020 0626",       // EFGHI
    "303526160504", "0006 4004 1346", "000646", "0600244046", "06004640", "103041453616050110",       // JKLMNO
    "06003041423303", "103041453616050110 2447", "06003041423303 2346", "413010010213334445361605",   // PQRS
    "0040 2026", "000516364540", "002640", "0016223640", "0046 4006", "002340 2326", "00400646",      // TUVWXYZ
    "10000616", "0036", "00101606", "022042", "0747", "0011",                                         // [\]^_`
    "12324346 4414051636 3645", "0006 0312324345361605", "4332120305163645",                          // abc
    "4046 4332120305163645", "044443321203051636", "30201116 0232", "4247381807 4332120305163645",    // defg
    "0006 0312324346", "0206 0000", "121708 1010", "0006 3204 1436", "000516",                        // hijkl
    "0206 0312223336 3342526366", "0206 0312324346", "123243453616050312",                            // mno
    "0208 0312324345361605", "4248 4332120305163645", "0206 04132232", "3212031424352606",            // pqrs
    "10152636 0232", "0205163645 4246", "022642", "0216335662", "0246 4206", "0226 4226170808",       // tuvwxy
    "02420646", "20111203141526", "0007", "00111223141506", "03123443",                               // z{|}~
};
// clang-format on
static_assert(std::size(kGlyphs) == '~' - ' ' + 1);

/// In the glyphs' units.
constexpr float kLineHeight = 11;
constexpr float kTopMargin = 2;
constexpr float kHalfStroke = 0.45F;
constexpr float kGap = 1.8F;
constexpr float kNarrowing = 0.9F;

std::vector<std::string_view> glyphs_of(std::string_view text) {
  std::vector<std::string_view> glyphs;
  for (const char c : text) {
    const bool continuation = (static_cast<std::uint8_t>(c) & 0xc0) == 0x80;
    if (!continuation) glyphs.push_back(kGlyphs[(c >= ' ' && c <= '~' ? c : '?') - ' ']);
  }
  return glyphs;
}

/// Calls `visit(x1, y1, x2, y2)` for each straight piece.
template <class Visit>
void for_each_piece(std::string_view glyph, const Visit& visit) {
  const auto digit = [&](std::size_t at) { return static_cast<float>(glyph[at] - '0'); };
  for (std::size_t at = 0; at + 3 < glyph.size(); at += 2) {
    if (glyph[at + 2] == ' ')
      ++at;
    else
      visit(digit(at) * kNarrowing, digit(at + 1), digit(at + 2) * kNarrowing, digit(at + 3));
  }
}

float advance_of(std::string_view glyph) {
  float right = glyph.empty() ? 1 : 0;
  for_each_piece(glyph, [&](float x1, float, float x2, float) { right = std::max({right, x1, x2}); });
  return right + kGap;
}

float distance_to(std::string_view glyph, float x, float y) {
  float nearest = INFINITY;
  for_each_piece(glyph, [&](float x1, float y1, float x2, float y2) {
    const float dx = x2 - x1, dy = y2 - y1;
    const float along = std::clamp(((x - x1) * dx + (y - y1) * dy) / (dx * dx + dy * dy + 1e-6F), 0.F, 1.F);
    const float off_x = x1 + along * dx - x, off_y = y1 + along * dy - y;
    nearest = std::min(nearest, off_x * off_x + off_y * off_y);
  });
  return std::sqrt(nearest);
}

void blend(std::uint8_t* pixel, Colour colour, float share) {
  for (const std::uint8_t value : {colour.red, colour.green, colour.blue}) {
    *pixel = static_cast<std::uint8_t>(std::lround(*pixel + share * static_cast<float>(value - *pixel)));
    ++pixel;
  }
}

}  // namespace

int text_width(std::string_view text, int height) {
  float width = kGap;
  for (const std::string_view glyph : glyphs_of(text)) width += advance_of(glyph);
  return static_cast<int>(std::ceil(width * static_cast<float>(height) / kLineHeight));
}

void draw_text(Image& image, std::string_view text, int x, int y, int height, Colour colour) {
  const float unit = static_cast<float>(height) / kLineHeight;
  const float top = static_cast<float>(y) + kTopMargin * unit;
  float left = static_cast<float>(x) + kGap * unit;
  for (const std::string_view glyph : glyphs_of(text)) {
    const float next = left + advance_of(glyph) * unit;
    const int first = std::max(0, static_cast<int>(left - unit));
    const int last = std::min(image.width, static_cast<int>(next));
    for (int row = std::max(0, y); row < std::min(image.height, y + height); ++row) {
      for (int column = first; column < last; ++column) {
        const float distance = distance_to(glyph, (static_cast<float>(column) + 0.5F - left) / unit,
                                           (static_cast<float>(row) + 0.5F - top) / unit);
        const float cover = (kHalfStroke - distance) * unit + 0.5F;
        if (cover > 0) blend(image.row(row) + 3 * column, colour, std::min(cover, 1.F));
      }
    }
    left = next;
  }
}

}  // namespace saccade::drawing
