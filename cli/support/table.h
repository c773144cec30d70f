// Results on standard output: aligned columns for people, and JSON for scripts.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

namespace saccade::cli {

using Row = std::vector<std::string>;

/// `alignment` has a `<` or a `>` for each column. A long cell is shortened in the middle.
void print_table(const std::vector<Row>& rows, const std::string& alignment);

/// On one line. Bytes that are not UTF-8, as a model's names may hold, are replaced.
void print_json(const nlohmann::ordered_json& json);

/// To `digits` significant figures, which is how JSON then shows it.
double rounded(double value, int digits = 4);

inline double megabytes(long long bytes) { return static_cast<double>(bytes) / 1e6; }

}  // namespace saccade::cli
