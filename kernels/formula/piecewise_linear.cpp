// Linear interpolation in a table, as a function that formulas can call.
#include "kernels/formula/piecewise_linear.hpp"

#include <bit>
#include <cmath>
#include <limits>

#include "kernels/formula/functions.hpp"
#include "kernels/formula/logic.hpp"

namespace quench::formula {
namespace {

enum Column : std::uint8_t { kStart, kValue, kSlope, kColumns };

// Up to this many rows, trying every segment is cheaper than a binary search in memory.
constexpr Index kMostTriedRows = 5;

Expr on_segment(const std::shared_ptr<const LookupTable>& table, const Expr& row, const Expr& x) {
  const auto entry = [&](Column column) { return Expr::lookup(table, int{column}, row); };
  return fma(entry(kSlope), x - entry(kStart), entry(kValue));
}

Expr interpolate(const std::shared_ptr<const LookupTable>& table, Index rows, const Expr& at) {
  const auto start = [&](const Expr& row) { return Expr::lookup(table, int{kStart}, row); };
  const Expr x = clamp(at, start(0), start(static_cast<double>(rows - 1)));
  if (rows <= kMostTriedRows) {
    Expr value = on_segment(table, 0, x);
    for (int row = 1; row < rows; ++row) {
      value = select(less(x, start(row)), value, on_segment(table, row, x));
    }
    return value;
  }
  Expr row = 0;
  for (Index step = table->shape[1] / 2; step > 0; step /= 2) {
    const Expr further = row + static_cast<double>(step);
    row = select(Expr::apply(Op::kLessEqual, start(further), x), further, row);
  }
  return on_segment(table, row, x);
}

}  // namespace

Function piecewise_linear(const std::vector<std::array<double, 2>>& rows) {
  // The table is padded to a power of two with rows that the search never takes.
  const auto padded = static_cast<Index>(std::bit_ceil(rows.size()));
  LookupTable table{{kColumns, padded, 1}, {}};
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const auto [x, y] = rows[i];
    const double slope = i + 1 < rows.size() ? (rows[i + 1][1] - y) / (rows[i + 1][0] - x) : 0;
    table.values.insert(table.values.end(), {x, y, slope});
  }
  table.values.resize(kColumns * padded, std::numeric_limits<double>::infinity());
  return {1, 1, 1,
          [shared = std::make_shared<const LookupTable>(std::move(table)),
           count = std::ssize(rows)](const Call& call) {
            return nan_with(call[0].re, interpolate(shared, count, call[0].re));
          }};
}

std::optional<TableCall> as_table_call(const Expr& node) {
  if (node.op() != Op::kFma || node.arguments()[1].op() != Op::kSubtract) return std::nullopt;
  const Expr& slope = node.arguments()[0];
  const std::span<const Expr> distance = node.arguments()[1].arguments();
  const auto reads = [&](const Expr& entry, Column column) {
    return entry.op() == Op::kLookup && entry.leaf().table == slope.leaf().table &&
           entry.arguments()[0].is(column);
  };
  if (!reads(slope, kSlope) || !reads(distance[1], kStart) || !reads(node.arguments()[2], kValue))
    return std::nullopt;
  return TableCall{&slope.leaf(), distance.data()};
}

Index TableRows::row_at(double x) const {
  Index row = 0;
  for (Index step = table_.shape[1] / 2; step > 0; step /= 2) {
    if (start(row + step) <= x) row += step;
  }
  return row;
}

double TableRows::start(Index row) const { return table_.values[kColumns * row + kStart]; }
double TableRows::value(Index row) const { return table_.values[kColumns * row + kValue]; }

double TableRows::at(double x) const {
  const Index row = row_at(x);
  return std::fma(table_.values[kColumns * row + kSlope], x - start(row), value(row));
}

}  // namespace quench::formula
