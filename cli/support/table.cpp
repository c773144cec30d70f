#include "cli/support/table.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/files.h"

#include "base/utf8.h"
#include "pipelines/core/standard_output.h"

namespace saccade::cli {
namespace {

constexpr std::size_t kMaxCell = 48;

std::string shortened(const std::string& cell) {
  constexpr std::size_t kEach = (kMaxCell - 2) / 2;
  std::u32string points = code_points(cell);
  if (points.size() > kMaxCell) points.replace(kEach, points.size() - 2 * kEach, U"..");
  return to_utf8(points).value();
}

std::size_t width_of(const std::string& cell) { return code_points(shortened(cell)).size(); }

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
