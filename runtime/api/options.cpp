#include "saccade/options.h"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>

#include "base/files.h"
#include "base/problems.h"
#include "runtime/load/option_table.h"

namespace saccade {
namespace {

std::vector<std::string> items_of(const std::string& list) {
  std::vector<std::string> items;
  std::istringstream stream(list);
  for (std::string item; std::getline(stream, item, ',');) items.emplace_back(trimmed(item));
  return items;
}

}  // namespace

void set_option(ModelOptions& options, const std::string& key, const std::string& value) {
  std::string name = key;
  std::replace(name.begin(), name.end(), '_', '-');
  std::vector<std::string> names;
  for (const load::Option& option : load::option_table()) {
    if (name == option.name)
      return option.set(option.is_list() ? items_of(value) : std::vector<std::string>{value}, options);
    names.emplace_back(option.name);
  }
  const std::string shown = printable(key.substr(0, 80));
  throw InputError(fmt::format("there is no model option '{}': {}", shown, suggestion(shown, names)));
}

}  // namespace saccade
