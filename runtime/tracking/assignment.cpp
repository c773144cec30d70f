// Shortest augmenting paths with column prices, as in the Jonker-Volgenant method, on a sparse graph. A cost
// is a gain negated. Each row has a private column of cost zero, which stands for leaving it unmatched.
#include "runtime/tracking/assignment.h"

#include <algorithm>
#include <functional>
#include <limits>
#include <numeric>

namespace saccade::tracking {
namespace {

constexpr double kFar = std::numeric_limits<double>::infinity();

class Solver {
 public:
  Solver(int rows, int columns, const std::vector<Pairing>& pairings)
      : pairings_(pairings),
        real_columns_(columns),
        first_(rows + 1),
        column_of_(rows, -1),
        columns_(columns + rows) {
    for (const Pairing& pairing : pairings) ++first_[pairing.row + 1];
    std::partial_sum(first_.begin(), first_.end(), first_.begin());
  }

  /// Matches one more row, moving the earlier ones where that pays.
  void add(int row) {
    reach_from(row, 0);
    const int free = nearest_free_column();
    const double length = columns_[free].distance;
    for (int index = free; index >= 0;) {
      Column& column = columns_[index];
      column.row = column.via;
      column.cost = column.via_cost;
      std::swap(index, column_of_[column.row]);
    }
    for (const int index : reached_) {
      Column& column = columns_[index];
      if (column.settled) column.price += column.distance - length;
      column.distance = kFar;
      column.settled = false;
    }
    reached_.clear();
    heap_.clear();
  }

  int column_of(int row) const { return column_of_[row] < real_columns_ ? column_of_[row] : -1; }

 private:
  struct Column {
    int row = -1;
    double cost = 0;  ///< Of its match with `row`.
    double price = 0;
    double distance = kFar;  ///< This and the rest belong to one search.
    int via = -1;
    double via_cost = 0;
    bool settled = false;
  };

  struct Reached {
    double distance;
    bool taken;  ///< Among equals a free column comes first, which ends the search.
    int index;
    bool operator>(const Reached& other) const {
      return distance != other.distance ? distance > other.distance : taken && !other.taken;
    }
  };

  void reach(int row, int index, double cost, double base) {
    Column& column = columns_[index];
    const double distance = base + cost - column.price;
    if (column.settled || distance >= column.distance) return;
    if (column.distance == kFar) reached_.push_back(index);
    column.distance = distance;
    column.via = row;
    column.via_cost = cost;
    heap_.push_back({distance, column.row >= 0, index});
    std::push_heap(heap_.begin(), heap_.end(), std::greater<>());
  }

  void reach_from(int row, double base) {
    for (int i = first_[row]; i < first_[row + 1]; ++i)
      reach(row, pairings_[i].column, -pairings_[i].gain, base);
    reach(row, real_columns_ + row, 0, base);
  }

  /// There always is one: the new row's private column.
  int nearest_free_column() {
    for (;;) {
      std::pop_heap(heap_.begin(), heap_.end(), std::greater<>());
      const int index = heap_.back().index;
      heap_.pop_back();
      Column& column = columns_[index];
      if (column.settled) continue;
      column.settled = true;
      if (column.row < 0) return index;
      reach_from(column.row, column.distance - (column.cost - column.price));
    }
  }

  const std::vector<Pairing>& pairings_;
  int real_columns_;
  std::vector<int> first_;  ///< Where each row's pairings begin.
  std::vector<int> column_of_;
  std::vector<Column> columns_;
  std::vector<int> reached_;
  std::vector<Reached> heap_;
};

}  // namespace

std::vector<int> assign(int rows, int columns, const std::vector<Pairing>& pairings) {
  Solver solver(rows, columns, pairings);
  for (int row = 0; row < rows; ++row) solver.add(row);
  std::vector<int> matches(rows);
  for (int row = 0; row < rows; ++row) matches[row] = solver.column_of(row);
  return matches;
}

}  // namespace saccade::tracking
