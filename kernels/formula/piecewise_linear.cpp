// Linear interpolation in a table, as a function that formulas can call.
#include <bit>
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

}  // namespace quench::formula
