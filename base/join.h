// Lists in messages and names. fmt/ranges.h, which is slow to compile, stays behind this header.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace saccade {

std::string join(const std::vector<std::string>& parts, std::string_view separator = ", ");

/// As "a, b and 7 more".
std::string join_first(const std::vector<std::string>& parts, std::size_t most);

}  // namespace saccade
