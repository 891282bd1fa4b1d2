// A table's entries have three columns. The rows come first, padded to a power of two with rows
// that the search never takes. A long table goes on with a segment tree, whose node n summarises
// the nodes 2n and 2n + 1, and whose leaves each summarise kRowsInLeaf rows.
#include "kernels/formula/piecewise_linear.hpp"

#include <bit>
#include <cmath>
#include <limits>

#include "kernels/formula/functions.hpp"
#include "kernels/formula/logic.hpp"

namespace quench::formula {
namespace {

constexpr Index kColumns = 3;
// Up to this many rows, trying every segment is cheaper than a binary search in memory.
constexpr Index kMostTriedRows = 5;
constexpr Index kRowsInLeaf = 16;
constexpr Index kFewestRowsWithTree = 256;
constexpr double kNoRow = std::numeric_limits<double>::infinity();

// What some rows hold.
struct RowSummary {
  Interval values = Interval::none();
  double steepest = 0;

  void add(const RowSummary& other) {
    values = hull(values, other.values);
    steepest = std::max(steepest, other.steepest);
  }
};

Index padded_rows_of(const LookupTable& table) {
  return static_cast<Index>(std::bit_floor(static_cast<std::size_t>(table.shape[1])));
}

double entry_in(const LookupTable& table, Index row, TableColumn column) {
  return table.values[kColumns * row + column];
}

RowSummary summary_of_row(const LookupTable& table, Index row) {
  return {Interval::point(entry_in(table, row, kValueColumn)),
          std::fabs(entry_in(table, row, kSlopeColumn))};
}

// The rows from `begin` up to `end`.
RowSummary summary_of_rows(const LookupTable& table, Index begin, Index end) {
  const Index padded = padded_rows_of(table);
  const bool has_tree = table.shape[1] > padded;
  RowSummary all;
  while (begin < end && (!has_tree || begin % kRowsInLeaf != 0))
    all.add(summary_of_row(table, begin++));
  while (begin < end && end % kRowsInLeaf != 0) all.add(summary_of_row(table, --end));
  const auto add_node = [&](Index node) {
    const auto own = std::span(table.values).subspan(kColumns * (padded + node));
    all.add({{own[0], own[1]}, own[2]});
  };
  for (Index left = (padded + begin) / kRowsInLeaf, right = (padded + end) / kRowsInLeaf;
       left < right; left /= 2, right /= 2) {
    if (left % 2 == 1) add_node(left++);
    if (right % 2 == 1) add_node(--right);
  }
  return all;
}

void append_segment_tree(LookupTable& table, Index rows) {
  const Index leaves = table.shape[1] / kRowsInLeaf;
  std::vector<RowSummary> tree(2 * leaves);
  for (Index row = 0; row < rows; ++row)
    tree[leaves + row / kRowsInLeaf].add(summary_of_row(table, row));
  for (Index node = 2 * leaves - 1; node > 1; --node) tree[node / 2].add(tree[node]);
  for (const auto& [values, steepest] : tree)
    table.values.insert(table.values.end(), {values.lower, values.upper, steepest});
  table.shape[1] += 2 * leaves;
}

Expr on_segment(const std::shared_ptr<const LookupTable>& table, const Expr& row, const Expr& x) {
  const auto entry = [&](TableColumn column) { return Expr::lookup(table, int{column}, row); };
  return fma(entry(kSlopeColumn), x - entry(kStartColumn), entry(kValueColumn));
}

Expr interpolate(const std::shared_ptr<const LookupTable>& table, Index rows, const Expr& at) {
  const auto start = [&](const Expr& row) { return Expr::lookup(table, int{kStartColumn}, row); };
  const Expr x = clamp(at, start(0), start(static_cast<double>(rows - 1)));
  // A table of time is worked out once for all points, so its search costs nothing.
  if (rows <= kMostTriedRows && !at.uses().uniform()) {
    Expr value = on_segment(table, 0, x);
    for (int row = 1; row < rows; ++row) {
      value = select(less(x, start(row)), value, on_segment(table, row, x));
    }
    return value;
  }
  Expr row = 0;
  for (Index step = padded_rows_of(*table) / 2; step > 0; step /= 2) {
    const Expr further = row + static_cast<double>(step);
    row = select(Expr::apply(Op::kLessEqual, start(further), x), further, row);
  }
  return on_segment(table, row, x);
}

// The node mod(a, period) in clamp(mod(a, period), ...), or null.
const Expr* remainder_within(const Expr& clamped) {
  const Expr* node = &clamped;
  for (const Op op : {Op::kMin, Op::kMax}) {
    if (node->op() != op) return nullptr;
    node = node->arguments().data();
  }
  if (node->op() != Op::kMod) return nullptr;
  const Expr& period = node->arguments()[1];
  const bool is_period =
      period.is_constant() && period.constant() > 0 && std::isfinite(period.constant());
  return is_period ? node : nullptr;
}

}  // namespace

Table::Table(std::span<const std::array<double, 2>> rows, TableStyle style)
    : rows_(std::ssize(rows)), period_(style.period), origin_(period_ > 0 ? rows.front()[0] : 0) {
  const auto padded = static_cast<Index>(std::bit_ceil(rows.size()));
  LookupTable table{{kColumns, padded, 1}, {}};
  table.values.reserve(kColumns * (padded + 2 * padded / kRowsInLeaf));
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const auto [x, y] = rows[i];
    const bool is_level = style.has_steps || i + 1 == rows.size();
    const double slope = is_level ? 0 : (rows[i + 1][1] - y) / (rows[i + 1][0] - x);
    table.values.insert(table.values.end(), {x - origin_, y, slope});
  }
  table.values.resize(kColumns * padded, kNoRow);
  if (padded >= kFewestRowsWithTree) append_segment_tree(table, rows_);
  entries_ = std::make_shared<const LookupTable>(std::move(table));
}

Expr Table::operator()(const Expr& at) const {
  const Expr x = period_ > 0 ? Expr::apply(Op::kMod, at - origin_, period_) : at;
  return interpolate(entries_, rows_, x);
}

Index Table::bytes() const { return static_cast<Index>(std::span(entries_->values).size_bytes()); }

Function function_of(const Table& table) {
  return {1, 1, 1, [table](const Call& call) { return nan_with(call[0].re, table(call[0].re)); }};
}

Function piecewise_linear(const std::vector<std::array<double, 2>>& rows) {
  return function_of(Table(rows));
}

std::optional<TableCall> as_table_call(const Expr& node) {
  if (node.op() != Op::kFma || node.arguments()[1].op() != Op::kSubtract) return std::nullopt;
  const Expr& slope = node.arguments()[0];
  const std::span<const Expr> distance = node.arguments()[1].arguments();
  const auto reads = [&](const Expr& entry, TableColumn column) {
    return entry.op() == Op::kLookup && entry.leaf().table == slope.leaf().table &&
           entry.arguments()[0].is(column);
  };
  if (!reads(slope, kSlopeColumn) || !reads(distance[1], kStartColumn) ||
      !reads(node.arguments()[2], kValueColumn))
    return std::nullopt;
  if (const Expr* remainder = remainder_within(distance[0])) {
    const std::span<const Expr> operands = remainder->arguments();
    return TableCall{&slope.leaf(), operands.data(), operands[1].constant()};
  }
  return TableCall{&slope.leaf(), distance.data(), 0};
}

std::array<double, 3> largest_in_columns(const LookupTable& table) {
  std::array<double, 3> largest{};
  for (Index i = 0; i < kColumns * padded_rows_of(table); ++i) {
    if (std::isfinite(table.values[i]))
      largest[i % kColumns] = std::max(largest[i % kColumns], std::fabs(table.values[i]));
  }
  return largest;
}

// The nodes of the segment tree hold nothing but values and slopes.
void scale_values(LookupTable& table, int bits) {
  for (Index i = 0; i < std::ssize(table.values); ++i) {
    if (i % kColumns != kStartColumn || i / kColumns >= padded_rows_of(table))
      table.values[i] = std::ldexp(table.values[i], bits);
  }
}

TableRows::TableRows(const LookupTable& table, double period)
    : table_(table), padded_rows_(padded_rows_of(table)), period_(period) {}

Index TableRows::rows_up_to(double x) const {
  if (x < entry_in(table_, 0, kStartColumn)) return 0;
  x = std::min(x, std::numeric_limits<double>::max());
  Index row = 0;
  for (Index step = padded_rows_ / 2; step > 0; step /= 2) {
    if (entry_in(table_, row + step, kStartColumn) <= x) row += step;
  }
  return row + 1;
}

double TableRows::within_period(double x) const {
  return period_ > 0 ? point_math::floored_remainder(x, period_) : x;
}

double TableRows::value(Index rows_before, double x) const {
  if (rows_before == 0) return entry_in(table_, 0, kValueColumn);
  const Index row = rows_before - 1;
  const double distance = std::isinf(x) ? 0 : x - entry_in(table_, row, kStartColumn);
  return std::fma(entry_in(table_, row, kSlopeColumn), distance,
                  entry_in(table_, row, kValueColumn));
}

double TableRows::at(double x) const {
  x = within_period(x);
  return value(rows_up_to(x), x);
}

double TableRows::next_row(double x) const {
  const double within = within_period(x);
  const Index row = rows_up_to(within);
  const double next = row < padded_rows_ ? entry_in(table_, row, kStartColumn) : kNoRow;
  return period_ > 0 ? (x - within) + std::min(next, period_) : next;
}

Enclosure TableRows::over_one_period(Interval x) const {
  const Index begin = rows_up_to(x.lower);
  const Index end = rows_up_to(x.upper);
  RowSummary passed = summary_of_rows(table_, begin, end);
  passed.values.include(value(begin, x.lower));
  passed.values.include(value(end, x.upper));
  if (begin == end || passed.values.is_point()) return {passed.values};
  // Values that differ without a slope between them are steps.
  const bool has_slope =
      passed.steepest > 0 || (begin > 0 && entry_in(table_, begin - 1, kSlopeColumn) != 0);
  return {passed.values, false, has_slope ? Switching::kKink : Switching::kJump};
}

Enclosure TableRows::over(Interval x) const {
  if (period_ == 0) return over_one_period(x);
  const Interval ends{within_period(x.lower), within_period(x.upper)};
  // The remainder falls behind its argument by a period at each seam.
  const double seams = std::round((x.width() - (ends.upper - ends.lower)) / period_);
  if (seams == 0) return over_one_period(ends);
  const double last = std::nextafter(period_, 0.0);
  const bool has_one_seam = seams == 1;
  const Enclosure before = over_one_period({has_one_seam ? std::min(ends.lower, last) : 0, last});
  const Enclosure after = over_one_period({0, has_one_seam ? ends.upper : 0});
  const Interval range = hull(before.range, after.range);
  return {range, std::isnan(seams), range.is_point() ? Switching::kNone : Switching::kJump};
}

}  // namespace quench::formula
