// Finds the calls of piecewise linear tables in a formula, and reads their rows. Interval
// arithmetic on the search for a row would bound a call by the whole table.
#pragma once

#include <optional>

#include "kernels/formula/expr.hpp"

namespace quench::formula {

// A lookup in a table. It points into the formula, which must outlive it.
struct TableCall {
  const Leaf* leaf;      // holds the table
  const Expr* argument;  // already clamped to the table's range
};

// The call that `node` completes. Short tables are plain comparisons, and are not found.
std::optional<TableCall> as_table_call(const Expr& node);

class TableRows {
 public:
  explicit TableRows(const LookupTable& table) : table_(table) {}

  // The last row that starts at or before x, or else the first.
  [[nodiscard]] Index row_at(double x) const;
  [[nodiscard]] double start(Index row) const;
  [[nodiscard]] double value(Index row) const;
  [[nodiscard]] double at(double x) const;

 private:
  const LookupTable& table_;
};

}  // namespace quench::formula
