// Arrays of little-endian numbers, as ONNX and NumPy files hold them.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace saccade::formats {

struct Packing {
  enum class Kind { real, bfloat, signed_integer, unsigned_integer };
  Kind kind = Kind::real;
  int bytes = 4;  ///< 1, 2, 4 or 8; a real has at least 2.
};

/// Each number as the nearest float. `bytes` need not be aligned.
std::vector<float> unpack(std::string_view bytes, Packing packing);

/// The numbers in a shape that a file gave. Throws InputError for a negative dim, or past the graph's limits.
std::int64_t checked_count(const std::vector<std::int64_t>& shape);

}  // namespace saccade::formats
