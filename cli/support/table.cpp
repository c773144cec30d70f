#include "cli/support/table.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/files.h"

#include "pipelines/core/standard_output.h"

namespace saccade::cli {
namespace {

constexpr std::size_t kMaxCell = 48;

/// Where each character of UTF-8 text starts.
std::vector<std::size_t> starts_of(const std::string& text) {
  std::vector<std::size_t> starts;
  for (std::size_t at = 0; at < text.size(); ++at)
    if ((text[at] & 0xC0) != 0x80) starts.push_back(at);
  return starts;
}

std::string shortened(const std::string& cell) {
  const std::vector<std::size_t> starts = starts_of(cell);
  if (starts.size() <= kMaxCell) return cell;
  constexpr std::size_t kEach = (kMaxCell - 2) / 2;
  return cell.substr(0, starts[kEach]) + ".." + cell.substr(starts[starts.size() - kEach]);
}

std::size_t width_of(const std::string& cell) { return starts_of(shortened(cell)).size(); }

}  // namespace

void print_table(const std::vector<Row>& rows, const std::string& alignment) {
  std::vector<std::size_t> widths(alignment.size());
  for (const Row& row : rows)
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], width_of(row[i]));
  for (const Row& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string cell = shortened(row[i]), padding(widths[i] - width_of(cell), ' ');
      line += (alignment[i] == '<' ? cell + padding : padding + cell) + "  ";
    }
    fmt::print("{}\n", line.erase(line.find_last_not_of(' ') + 1));
  }
}

void print_json(const nlohmann::ordered_json& json) {
  write_results(json.dump(-1, ' ', false, nlohmann::ordered_json::error_handler_t::replace) + "\n");
}

double rounded(double value, int digits) {
  return parse_number(fmt::format("{:.{}g}", value, digits)).value_or(0);
}

}  // namespace saccade::cli
