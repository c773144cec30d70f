// In H.264 each square is one I_PCM macroblock, which is stored as raw samples.
#include "pipelines/doctor/test_card.h"

#include <array>
#include <cstdlib>

namespace saccade::doctor {
namespace {

constexpr int kSquare = 16;
constexpr int kColumns = kTestCardWidth / kSquare, kRows = kTestCardHeight / kSquare;

struct Colour {
  std::array<std::uint8_t, 3> yuv;
  std::array<bool, 3> lit;  ///< Red, green and blue.
};

const Colour& colour_at(int column, int row, int frame) {
  static constexpr std::array<Colour, 5> kColours{{{{81, 90, 240}, {true, false, false}},
                                                   {{145, 54, 34}, {false, true, false}},
                                                   {{41, 240, 110}, {false, false, true}},
                                                   {{235, 128, 128}, {true, true, true}},
                                                   {{16, 128, 128}, {false, false, false}}}};
  return kColours[(column + 2 * row + frame) % kColours.size()];
}

int jpeg_level(bool lit) { return lit ? 208 : 48; }

/// Whether `is_right(level, lit)` holds for each channel of the middle of each square.
template <class Judge>
bool all_squares(const Image& image, int frame, const Judge& is_right) {
  for (int square = 0; square < kColumns * kRows; ++square) {
    const int column = square % kColumns, row = square / kColumns;
    const std::uint8_t* pixel =
        image.row(row * kSquare + kSquare / 2) + std::ptrdiff_t{3} * (column * kSquare + kSquare / 2);
    for (int c = 0; c < 3; ++c)
      if (!is_right(pixel[c], colour_at(column, row, frame).lit[c])) return false;
  }
  return true;
}

/// One NAL unit, as it is written bit by bit.
class Unit {
 public:
  explicit Unit(unsigned header) { bits(header, 8); }

  Unit& bits(unsigned value, int count) {
    while (count-- > 0) {
      if (used_ % 8 == 0) bytes_.push_back(0);
      bytes_.back() |= (value >> count & 1U) << (7 - used_++ % 8);
    }
    return *this;
  }

  /// Each in the Exp-Golomb code.
  Unit& numbers(std::initializer_list<unsigned> values) {
    for (const unsigned value : values) {
      int width = 0;
      while ((value + 1) >> (width + 1) != 0) ++width;
      bits(0, width).bits(value + 1, width + 1);
    }
    return *this;
  }

  /// From the next whole byte.
  Unit& samples(std::uint8_t value, int count) {
    bytes_.insert(bytes_.end(), count, value);
    used_ = 0;
    return *this;
  }

  /// No sample is 0 and no header has two zero bytes in a row, so nothing needs escaping.
  std::string finish() {
    bits(1, 1);
    return std::string("\0\0\0\1", 4) + std::string(bytes_.begin(), bytes_.end());
  }

 private:
  std::vector<std::uint8_t> bytes_;
  int used_ = 0;
};

std::string parameter_sets() {
  Unit sequence(0x67);
  sequence.bits(66, 8).bits(0xC0, 8).bits(41, 8);  // constrained baseline, level 4.1
  // The id, 4-bit frame numbers, shown in order, one reference, no gaps.
  sequence.numbers({0, 0, 2, 1}).bits(0, 1);
  sequence.numbers({kColumns - 1, kRows - 1}).bits(0b1100, 4);  // progressive, with no cropping and no VUI
  Unit picture(0x68);                                           // all defaults
  picture.numbers({0, 0}).bits(0, 2).numbers({0, 0, 0}).bits(0, 3).numbers({0, 0, 0}).bits(0, 3);
  return sequence.finish() + picture.finish();
}

std::string key_frame(int frame) {
  constexpr unsigned kIntraSlice = 7, kPcm = 25;
  Unit slice(0x65);
  slice.numbers({0, kIntraSlice, 0}).bits(0, 4);  // first macroblock, type, parameter set, frame number
  // The id, reference marking, QP change.
  slice.numbers({static_cast<unsigned>(frame % 2)}).bits(0, 2).numbers({0});
  for (int square = 0; square < kColumns * kRows; ++square) {
    const auto& [y, u, v] = colour_at(square % kColumns, square / kColumns, frame).yuv;
    slice.numbers({kPcm}).samples(y, 256).samples(u, 64).samples(v, 64);
  }
  return slice.finish();
}

}  // namespace

std::string test_card_stream(int frames) {
  std::string stream = parameter_sets();
  for (int frame = 0; frame < frames; ++frame) stream += key_frame(frame);
  return stream;
}

bool is_test_card(const Image& image, int frame) {
  return all_squares(image, frame, [](int level, bool lit) { return lit ? level >= 192 : level <= 64; });
}

std::string test_card_mjpeg(int frames) {
  std::string stream;
  Image image(kTestCardWidth, kTestCardHeight);
  for (int frame = 0; frame < frames; ++frame) {
    for (int y = 0; y < image.height; ++y)
      for (int i = 0; i < 3 * image.width; ++i)
        image.row(y)[i] =
            static_cast<std::uint8_t>(jpeg_level(colour_at(i / 3 / kSquare, y / kSquare, frame).lit[i % 3]));
    const std::string jpeg =
        encode_jpeg({image.width, image.height, PixelFormat::rgb, {{image.row(0), 3 * image.width}}});
    stream += "--card\r\nContent-Type: image/jpeg\r\nContent-Length: " + std::to_string(jpeg.size()) +
              "\r\n\r\n" + jpeg + "\r\n";
  }
  return stream + "--card--\r\n";
}

bool is_jpeg_test_card(const Image& image, int frame) {
  return all_squares(image, frame,
                     [](int level, bool lit) { return std::abs(level - jpeg_level(lit)) <= 8; });
}

}  // namespace saccade::doctor
