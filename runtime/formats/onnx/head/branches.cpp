#include "runtime/formats/onnx/head/branches.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>

namespace saccade::onnx {
namespace {

using Form = Branch::Form;

/// No family has more in one output. More than that is one thing, such as decoded keypoints with scores.
constexpr std::size_t kMostBranches = 3;
constexpr std::int64_t kMostColumns = 4096;

Form form_of(Probe& probe, const Table& table, std::int64_t row, int column) {
  if (is_copy(probe, table, column, row)) return Form::raw;
  return is_sigmoid(probe, table, column, row) ? Form::sigmoid : Form::other;
}

bool holds_at(Probe& probe, const Branch& branch, hal::Anchor anchor) {
  const std::int64_t row = branch.grid.table_row(anchor);
  for (const int i : {0, branch.numbers.count - 1}) {
    const int column = branch.first_column + i;
    const std::vector<Cell> cells = probe.reads(branch.table, row, column);
    const auto is_here = [&](const Cell& cell) {
      return cell.row == anchor.row && cell.column == anchor.column;
    };
    if (cells.empty() || !std::all_of(cells.begin(), cells.end(), is_here)) return false;
    if (branch.form == Form::other) continue;
    const float number = numbers_of(branch.numbers, anchor)[i];
    const float ours = branch.form == Form::raw ? number : hal::sigmoid(number);
    if (!(std::abs(probe.number(branch.table, row, column, noise) - ours) < 1e-6F)) return false;
  }
  return true;
}

/// A guess from the first cell.
std::vector<Branch> runs_of(Probe& probe, const Table& table, const Grid& grid) {
  const std::int64_t row = grid.table_row({0, 0, 0});
  std::vector<Branch> runs;
  for (int column = 0; column < table.columns; ++column) {
    const std::vector<Cell> cells = probe.reads(table, row, column);
    if (cells.empty()) return {};
    const Form form = form_of(probe, table, row, column);
    HeadTensor* last = !runs.empty() && runs.back().form == form ? &runs.back().numbers : nullptr;
    const auto channel = static_cast<int>(cells[0].channel);
    if (last != nullptr &&
        (form == Form::other || (last->value == cells[0].map && last->offset + last->count == channel)))
      ++last->count;
    else
      runs.push_back({form, {cells[0].map, HeadTensor::Layout::map, channel, 0, 1}, table, column});
  }
  if (runs.size() <= kMostBranches) return runs;
  runs[0].form = Form::other;
  runs[0].numbers.count = static_cast<int>(table.columns);
  return {runs[0]};
}

bool complete(Probe& probe, Branch& branch, const Grid& grid) {
  branch.grid = grid;
  if (branch.form != Form::other) {
    const auto origin = [&](int slot) {
      return probe.reads(branch.table, grid.table_row({0, 0, slot}), branch.first_column);
    };
    const std::vector<Cell> first = origin(0), second = origin(grid.slots() > 1 ? 1 : 0);
    const auto numbers = second.empty()
                             ? std::nullopt
                             : tensor_at(probe.graph(), grid, first[0], second[0], branch.numbers.count);
    if (!numbers) return false;
    branch.numbers = *numbers;
  }
  const std::vector<hal::Anchor> samples = grid.samples();
  return std::all_of(samples.begin(), samples.end(),
                     [&](hal::Anchor at) { return holds_at(probe, branch, at); });
}

std::vector<Branch> branches_of_table(Probe& probe, const Table& table, bool is_map) {
  if (table.columns > kMostColumns) return {};
  std::vector<Branch> all;
  for (const Grid& grid : find_grids(probe, table, 0)) {
    std::vector<Branch> runs = runs_of(probe, table, grid);
    if (runs.empty()) return {};
    for (Branch& branch : runs) {
      if (!complete(probe, branch, grid)) return {};
      branch.is_map = is_map;
      all.push_back(std::move(branch));
    }
  }
  return all;
}

std::vector<Branch> branches_of(Probe& probe, ValueId output) {
  const Shape& shape = probe.graph().shape(output);
  std::vector<Branch> found;
  if (shape.size() == 4 && shape[0] == 1)
    found = branches_of_table(probe, {output, false, shape[2] * shape[3], shape[1]}, true);
  if (!found.empty() && (found[0].grid.rows != shape[2] || found[0].grid.columns != shape[3])) found.clear();
  std::vector<Table> tables = tables_of(probe.graph(), output);
  if (!tables.empty() && !tables[0].numbers_last) std::swap(tables[0], tables[1]);
  for (const Table& table : tables)
    if (found.empty()) found = branches_of_table(probe, table, false);
  return found;
}

}  // namespace

std::vector<std::vector<Branch>> find_branches(Probe& probe, const std::vector<ValueId>& outputs) try {
  std::map<std::pair<std::int64_t, std::int64_t>, std::vector<Branch>, std::greater<>> by_grid;
  for (const ValueId output : outputs) {
    std::vector<Branch> branches = branches_of(probe, output);
    if (branches.empty()) return {};
    for (Branch& branch : branches)
      by_grid[{branch.grid.rows, branch.grid.columns}].push_back(std::move(branch));
  }
  std::vector<std::vector<Branch>> levels;
  for (auto& entry : by_grid) levels.push_back(std::move(entry.second));
  return levels;
} catch (const Evaluator::TooCostly&) {
  return {};
}

}  // namespace saccade::onnx
