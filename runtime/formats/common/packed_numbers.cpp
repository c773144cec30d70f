#include "runtime/formats/common/packed_numbers.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <type_traits>

#include "hal/portable/tensor.h"
#include "runtime/graph/graph.h"
#include "saccade/error.h"

namespace saccade::formats {
namespace {

template <class Stored, class Convert>
std::vector<float> unpack_as(std::string_view bytes, Convert convert) {
  std::vector<float> numbers(bytes.size() / sizeof(Stored));
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    Stored stored;
    std::memcpy(&stored, bytes.data() + i * sizeof stored, sizeof stored);
    numbers[i] = convert(stored);
  }
  return numbers;
}

template <class Stored>
std::vector<float> unpack_as(std::string_view bytes) {
  return unpack_as<Stored>(bytes, [](Stored stored) { return static_cast<float>(stored); });
}

template <class Signed>
std::vector<float> unpack_integers(std::string_view bytes, bool is_signed) {
  return is_signed ? unpack_as<Signed>(bytes) : unpack_as<std::make_unsigned_t<Signed>>(bytes);
}

}  // namespace

std::vector<float> unpack(std::string_view bytes, Packing packing) {
  if (packing.kind == Packing::Kind::bfloat)
    return unpack_as<std::uint16_t>(bytes,
                                    [](std::uint32_t bits) { return hal::bit_cast<float>(bits << 16); });
  if (packing.kind == Packing::Kind::real) {
    if (packing.bytes == 2) return unpack_as<std::uint16_t>(bytes, hal::half_to_float);
    return packing.bytes == 4 ? unpack_as<float>(bytes) : unpack_as<double>(bytes);
  }
  const bool is_signed = packing.kind == Packing::Kind::signed_integer;
  switch (packing.bytes) {
    case 1: return unpack_integers<std::int8_t>(bytes, is_signed);
    case 2: return unpack_integers<std::int16_t>(bytes, is_signed);
    case 4: return unpack_integers<std::int32_t>(bytes, is_signed);
    default: return unpack_integers<std::int64_t>(bytes, is_signed);
  }
}

std::int64_t checked_count(const Shape& shape) {
  if (shape.size() > hal::kMaxRank)
    throw InputError(fmt::format("it has {} axes, and the limit is {}", shape.size(), hal::kMaxRank));
  Shape filled = shape;  // An empty tensor's other dims must be sane too.
  for (std::int64_t& dim : filled) {
    if (dim < 0) throw InputError(fmt::format("the shape {} is negative", to_string(shape)));
    dim = std::max<std::int64_t>(dim, 1);
  }
  if (element_count(filled) > kMaxElements)
    throw InputError(
        fmt::format("the shape {} is over the limit of {} numbers", to_string(shape), kMaxElements));
  return element_count(shape);
}

}  // namespace saccade::formats
