// What follows a .sac file's header, in each version. Errors are InputErrors that do not name the file.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "runtime/graph/model.h"

namespace saccade::sac {

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "numbers are copied as they lie in memory");

constexpr std::size_t kHeaderBytes = 24;
/// Of all lists of texts and records together.
constexpr std::size_t kMaxItems = 500'000;

/// The field numbers of sac.proto.
enum class Tag : std::uint32_t { field = 1, name = 1, integers, numbers, texts, records, codes, signs };

std::string write_version_2(const Model& model);

/// Each takes the whole file, and allocates only for what that really holds.
void read_version_1(std::string_view file, Model& model);
void read_version_2(std::string_view file, Model& model);

/// Codes of +1 and -1, from a bit for each, the lowest first.
Codes unpack_signs(std::string_view bits, std::size_t count);

}  // namespace saccade::sac
