#include "base/join.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace saccade {

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  return fmt::format("{}", fmt::join(parts, separator));
}

std::string join_first(const std::vector<std::string>& parts, std::size_t most) {
  if (parts.size() <= most) return join(parts);
  return fmt::format("{} and {} more", fmt::join(parts.data(), parts.data() + most, ", "),
                     parts.size() - most);
}

}  // namespace saccade
