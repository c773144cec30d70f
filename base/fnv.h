// FNV-1a, for names that must come out the same in every release. It guards against accidents, and is no
// secret.
#pragma once

#include <cstdint>
#include <string_view>
#include <type_traits>

namespace saccade {

template <class Hash>
constexpr Hash fnv1a(std::string_view bytes) {
  constexpr bool kWide = std::is_same_v<Hash, std::uint64_t>;
  static_assert(kWide || std::is_same_v<Hash, std::uint32_t>);
  constexpr auto kPrime = static_cast<Hash>(kWide ? 0x100000001B3 : 0x01000193);
  auto hash = static_cast<Hash>(kWide ? 0xCBF29CE484222325 : 0x811C9DC5);
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * kPrime;
  return hash;
}

// From the algorithm's published test vectors.
static_assert(fnv1a<std::uint32_t>("foobar") == 0xBF9CF968);
static_assert(fnv1a<std::uint64_t>("foobar") == 0x85944171F73967E8);

}  // namespace saccade
