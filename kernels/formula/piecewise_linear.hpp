// Tables as functions that formulas can call. Also finds such calls in a formula and bounds them,
// because interval arithmetic on the search for a row would bound a call by the whole table.
#pragma once

#include <optional>

#include "kernels/formula/expr.hpp"
#include "kernels/formula/interval.hpp"

namespace quench::formula {

// What a table does between its rows and beyond them.
struct TableStyle {
  bool has_steps = false;  // each value holds until the next row; otherwise a line joins the two
  double period = 0;       // if positive, the table repeats, starting from its first row

  auto operator<=>(const TableStyle&) const = default;
};

// A function given by rows (x, y), whose x must rise. It is constant beyond them. Copies share the
// rows.
class Table {
 public:
  explicit Table(std::span<const std::array<double, 2>> rows, TableStyle style = {});

  Expr operator()(const Expr& at) const;
  [[nodiscard]] Index bytes() const;

 private:
  std::shared_ptr<const LookupTable> entries_;
  Index rows_;
  double period_;
  double origin_;  // the entries count x from here
};

// A lookup in a table. It points into the formula, which must outlive it.
struct TableCall {
  const Leaf* leaf;  // holds the table
  const Expr* argument;
  double period;  // if positive, the argument is taken modulo this
};

// The call that `node` completes. A short table of position or of a field is plain comparisons, and
// is not found.
std::optional<TableCall> as_table_call(const Expr& node);

// The first index of a lookup in the table of a TableCall.
enum TableColumn : std::uint8_t { kStartColumn, kValueColumn, kSlopeColumn };
// The largest magnitude in each column of such a table.
std::array<double, 3> largest_in_columns(const LookupTable& table);
// Multiplies the function that such a table gives by 2^bits.
void scale_values(LookupTable& table, int bits);

// Reads the table of a TableCall. Every method takes a time logarithmic in the number of rows.
class TableRows {
 public:
  TableRows(const LookupTable& table, double period);

  [[nodiscard]] double at(double x) const;
  [[nodiscard]] Enclosure over(Interval x) const;
  // The first place after x where a row or a period begins, or else infinity.
  [[nodiscard]] double next_row(double x) const;

 private:
  // How many rows start at or before x.
  [[nodiscard]] Index rows_up_to(double x) const;
  [[nodiscard]] double within_period(double x) const;
  [[nodiscard]] double value(Index rows_before, double x) const;
  [[nodiscard]] Enclosure over_one_period(Interval x) const;

  const LookupTable& table_;
  Index padded_rows_;
  double period_;
};

}  // namespace quench::formula
