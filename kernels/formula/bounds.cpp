#include "kernels/formula/bounds.hpp"

#include <cmath>

#include "kernels/formula/multilinear.hpp"
#include "kernels/formula/piecewise_linear.hpp"

namespace quench::formula {
namespace {

// A box that covers more of an array's entries is bounded by the whole array.
constexpr Index kMostScannedEntries = 4096;

Enclosure exactly(double value) {
  return {std::isnan(value) ? Interval::none() : Interval::point(value), std::isnan(value)};
}

Enclosure scanned(const LookupTable& table, const Block& block) {
  Enclosure result{Interval::none()};
  for (Index row = 0; row < block.count[1] * block.count[2]; ++row) {
    const Index j = block.first[1] + row % block.count[1];
    const Index k = block.first[2] + row / block.count[1];
    const Index first = block.first[0] + table.shape[0] * (j + table.shape[1] * k);
    for (const double value : std::span(table.values).subspan(first, block.count[0])) {
      result.range.include(value);
      result.may_be_nan |= std::isnan(value);
    }
  }
  if (block.points() > 1 && (result.may_be_nan || !result.range.is_point()))
    result.switching = Switching::kJump;
  return result;
}

Enclosure of_table_call(const TableRows& rows, const Enclosure& argument) {
  if (argument.range.is_empty()) return argument;
  Enclosure result = rows.over(argument.range);
  result.may_be_nan |= argument.may_be_nan;
  result.switching = std::max(result.switching, argument.switching);
  if (result.range.is_point() && !result.may_be_nan) result.switching = Switching::kNone;
  return result;
}

}  // namespace

Bounds::Bounds(std::span<const Expr> roots) : tape_(roots) {
  for (const Tape::Entry& entry : tape_.entries) {
    const bool is_constant = entry.kind == Tape::Kind::kConstant;
    Enclosure& own = enclosures_.emplace_back();
    if (is_constant) own = exactly(entry.leaf->constant);
    if (entry.op == Op::kMember) own.range.lower = 0;
    if (entry.node.member_values().empty()) continue;
    own = scanned(*entry.leaf->table, {.count = entry.leaf->table->shape});
    own.switching = Switching::kNone;  // each member keeps its value throughout the box
  }
}

Enclosure Bounds::operator()(const Box& box) {
  for (std::size_t i = 0; i < enclosures_.size(); ++i) {
    const Tape::Entry& entry = tape_.entries[i];
    Enclosure& own = enclosures_[i];
    switch (entry.kind) {
      case Tape::Kind::kConstant: break;
      case Tape::Kind::kGiven:
        if (!is_operator(entry.op) && entry.op != Op::kMember) own.range = box(entry.node);
        break;
      case Tape::Kind::kOperation:
        if (entry.op != Op::kLookup || !entry.leaf->table->is_of_members) own = of_operation(entry);
        break;
      case Tape::Kind::kTableCall:
        own = of_table_call(TableRows(*entry.leaf->table, entry.period),
                            enclosures_[entry.operands[0]]);
        break;
      case Tape::Kind::kMultilinear: own = of_multilinear(entry); break;
    }
  }
  return (*this)[0];
}

Enclosure Bounds::of_operation(const Tape::Entry& entry) {
  const Enclosure& a = enclosures_[entry.operands[0]];
  const Enclosure& b = enclosures_[entry.operands[1]];
  const Enclosure& c = enclosures_[entry.operands[2]];
  if (entry.op < Op::kDraw) return enclose(entry.op, a, b, c);

  const auto known = [](const Enclosure& e) { return e.may_be_nan ? Interval::all() : e.range; };
  const std::array indices{known(a), known(b), known(c)};
  const bool is_point = std::ranges::all_of(indices, &Interval::is_point);
  if (entry.op == Op::kDraw && (!is_point || Key::of(*entry.leaf).is_per_member()))
    return {{0x1p-53, 1 - 0x1p-53}, false, is_point ? Switching::kNone : Switching::kJump};
  if (is_point)
    return exactly(evaluate(entry.op, *entry.leaf, a.range.lower, b.range.lower, c.range.lower));
  if (entry.op == Op::kLookup) return of_entries(*entry.leaf->table, indices);
  return of_entries(*entry.leaf->table, {Interval::all(), Interval::all(), Interval::all()});
}

Enclosure Bounds::of_multilinear(const Tape::Entry& entry) {
  constexpr double kMostExactEntries = 64;
  const LookupTable& array = *entry.leaf->table;
  std::array<Interval, kAxes> indices{};
  std::array<Interval, kAxes> nodes{};
  Enclosure result;
  double entries = 1;
  for (int axis = 0; axis < kAxes; ++axis) {
    const Enclosure& index = enclosures_[entry.operands[axis]];
    if (index.range.is_empty()) return index;
    indices[axis] = index.range;
    nodes[axis] = {std::floor(index.range.lower), std::ceil(index.range.upper)};
    entries *= nodes[axis].width() + 1;
    result.may_be_nan |= index.may_be_nan;
    result.switching = std::max({result.switching, index.switching,
                                 nodes[axis].width() > 1 ? Switching::kKink : Switching::kNone});
  }
  const Enclosure around = of_entries(array, nodes);
  const bool is_worth_refining = entries <= kMostExactEntries && !around.range.is_point();
  result.range = is_worth_refining ? multilinear_range(array, indices) : around.range;
  result.may_be_nan |= around.may_be_nan;
  if (result.range.is_point() && !result.may_be_nan) result.switching = Switching::kNone;
  return result;
}

Enclosure Bounds::of_entries(const LookupTable& table, const std::array<Interval, kAxes>& indices) {
  Block block{.count = table.shape};
  for (int axis = 0; axis < kAxes; ++axis) {
    const double first = std::rint(indices[axis].lower);
    const double last = std::rint(indices[axis].upper);
    // An index outside the table may give any entry.
    if (first < 0 || last >= static_cast<double>(table.shape[axis])) continue;
    block.first[axis] = static_cast<Index>(first);
    block.count[axis] = static_cast<Index>(last - first) + 1;
  }
  if (block.points() <= kMostScannedEntries) return scanned(table, block);
  const auto [whole, is_new] = whole_tables_.try_emplace(&table);
  if (is_new) whole->second = scanned(table, {.count = table.shape});
  return whole->second;
}

}  // namespace quench::formula
