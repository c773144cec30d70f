#include "hal/backends/cpu/packing.h"

#include <algorithm>

namespace saccade::hal::cpu {
namespace {

int channels_in(Word word) {
  return word == Word::real ? 1 : word == Word::two_wide_codes ? 2 : word == Word::signs ? 32 : 4;
}

int group_inputs(const Conv& op) { return static_cast<int>(op.input.dims[1] / op.groups); }

/// A word of the codes from `codes`, of which `available` are left. Weights are never unsigned.
std::uint32_t pack_codes(Word word, const std::int8_t* codes, int available) {
  std::uint32_t packed = 0;
  const int count = std::min(channels_in(word), available);
  if (word == Word::signs) {
    for (int i = 0; i < count; ++i) packed |= (codes[i] > 0 ? 1U : 0U) << i;
  } else if (word == Word::two_wide_codes) {
    for (int i = 0; i < count; ++i) packed |= std::uint32_t{static_cast<std::uint16_t>(codes[i])} << 16 * i;
  } else {
    for (int i = 0; i < count; ++i) packed |= std::uint32_t{static_cast<std::uint8_t>(codes[i])} << 8 * i;
  }
  return packed;
}

/// What an output channel's integer sum starts from (see Tile::weights).
std::uint32_t sum_start(Word word, const std::int8_t* codes, std::int64_t length) {
  if (word == Word::signs) return static_cast<std::uint32_t>(length);
  std::uint32_t start = 0;
  for (std::int64_t i = 0; i < length && word == Word::four_unsigned; ++i) start -= 128 * codes[i];
  return start;
}

const char* pack_weights(const Conv& op, const Panel& panel, Word word, host::HostMemory& memory) {
  const int inputs = group_inputs(op);
  const std::int64_t cells = std::int64_t{op.window.height} * op.window.width, length = cells * inputs;
  auto* packed = memory.allocate<std::uint32_t>((1 + cells * words_for(inputs, word)) * panel.width);
  const std::int64_t first = panel.first_channel * length;
  for (int c = 0; c < panel.channels && word != Word::real; ++c)
    packed[c] = sum_start(word, op.codes->data() + first + c * length, length);
  std::uint32_t* row = packed + panel.width;
  for (std::int64_t cell = 0; cell < cells; ++cell) {
    for (int input = 0; input < inputs; input += channels_in(word), row += panel.width) {
      const std::int64_t at = first + cell * inputs + input;
      for (int c = 0; c < panel.channels; ++c)
        row[c] = word == Word::real ? bit_cast<std::uint32_t>((*op.weights)[at + c * length])
                                    : pack_codes(word, op.codes->data() + at + c * length, inputs - input);
    }
  }
  return reinterpret_cast<const char*>(packed);
}

}  // namespace

int words_for(int channels, Word word) { return (channels - 1) / channels_in(word) + 1; }

std::vector<Panel> split_into_panels(const Conv& op, const Multiplier& multiplier, int lanes,
                                     unsigned shuffle) {
  const int outputs = static_cast<int>(op.output.dims[1] / op.groups), vectors = (outputs - 1) / lanes + 1;
  const int most =
      shuffle == 0 ? multiplier.most_vectors : 1 + static_cast<int>(shuffle / 7 % multiplier.most_vectors);
  const int count = (vectors - 1) / most + 1;
  std::vector<Panel> panels;
  for (int group = 0; group < op.groups; ++group) {
    for (int i = 0, first = 0; i < count; ++i, first += panels.back().width) {
      // Panels are as even as they can be, since the narrowest kernel is the slowest.
      const int size = vectors / count + (i < vectors % count ? 1 : 0), width = size * lanes;
      panels.push_back({group, group * outputs + first, std::min(width, outputs - first), width,
                        multiplier.by_vectors[size - 1], nullptr});
    }
  }
  return panels;
}

std::vector<Panel> pack_panels(const Conv& op, const Multiplier& multiplier, int lanes,
                               const host::Context& context) {
  std::vector<Panel> panels = split_into_panels(op, multiplier, lanes, context.shuffle);
  for (Panel& panel : panels) panel.weights = pack_weights(op, panel, multiplier.word, context.memory);
  return panels;
}

std::vector<std::uint32_t> pack_padding(const Conv& op, Word word) {
  const int inputs = group_inputs(op);
  std::vector<std::uint32_t> padding(static_cast<std::size_t>(op.groups) * words_for(inputs, word));
  if (op.arithmetic != Arithmetic::int8) return padding;
  std::vector<std::int8_t> zeros(inputs);
  auto next = padding.begin();
  for (std::int64_t group = 0; group < op.groups; ++group) {
    for (int c = 0; c < inputs; ++c) zeros[c] = zero_point_of(op.input, group * inputs + c);
    for (int c = 0; c < inputs; c += channels_in(word))
      *next++ = pack_codes(word, &zeros[c], inputs - c) ^ (word == Word::four_unsigned ? 0x80808080 : 0);
  }
  return padding;
}

}  // namespace saccade::hal::cpu
