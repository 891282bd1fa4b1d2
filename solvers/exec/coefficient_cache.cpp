#include "solvers/exec/coefficient_cache.hpp"

#include <algorithm>
#include <bit>
#include <unordered_set>

namespace quench {

using formula::Expr;
using formula::Value;

namespace {

constexpr std::size_t kMaxEntries = 24;

// Whether the work in `value` that varies along all of its axes reaches `threshold`. Work on fewer
// axes is shared between points, or gets a smaller table of its own.
bool costs_at_least(const Value& value, int threshold) {
  const AxisSet axes = value.uses().axes;
  std::unordered_set<const void*> seen;
  std::vector<Expr> pending{value.re, value.im};
  while (!pending.empty() && threshold > 0) {
    const Expr node = pending.back();
    pending.pop_back();
    if (node.uses().axes != axes || !seen.insert(node.identity()).second) continue;
    threshold -= info(node.op()).cost;
    pending.insert(pending.end(), node.arguments().begin(), node.arguments().end());
  }
  return threshold <= 0;
}

// A split step holds two fields, and a third for transposes. Tables may take what is left of three.
// A stencil gets one field.
Index budget_for(const Decomposition& split, Precision precision) {
  constexpr Index kAlwaysAffordable = Index{16} << 20;
  if (!split.is_slabs()) return kAlwaysAffordable + split.bytes({false, precision});
  const Index field = split.bytes({true, precision});
  return std::max(kAlwaysAffordable, split.transposes() ? field / 64 : field * 3 / 4);
}

}  // namespace

CoefficientCache::CoefficientCache(const Grid& grid, const Decomposition& split,
                                   Precision precision)
    : dimensions_(grid.dimensions),
      split_(split),
      precision_(precision),
      budget_(budget_for(split, precision)) {}

CoefficientCache CoefficientCache::none(const Grid& grid, const Decomposition& split,
                                        Precision precision) {
  CoefficientCache cache(grid, split, precision);
  cache.stores_ = false;
  return cache;
}

Value CoefficientCache::cached(const Value& value) {
  if (value.complex) {
    if (std::optional<Value> load = try_to_add(value)) return *load;
  }
  formula::Rewriter rewriter([&](const Expr& node) -> std::optional<Expr> {
    if (node.uses().axes == 0) return node;
    const std::optional<Value> load = try_to_add(node);
    return load ? std::optional(load->re) : std::nullopt;
  });
  return value.each_part(rewriter);
}

std::optional<Value> CoefficientCache::try_to_add(const Value& value) {
  // What a load costs: from the last cache, and from memory.
  constexpr int kPlane = 20;
  constexpr int kWholeGrid = 40;
  for (int i = 0; i < std::ssize(entries_) && !value.complex; ++i) {
    const auto& [held, type] = entries_[i];
    if (!held.complex && held.re.identity() == value.re.identity())
      return Value::load(kFieldSlots + i, type);
  }
  const formula::Uses uses = value.uses();
  if (uses.axes == 0 || uses.scalars || uses.data || entries_.size() >= kMaxEntries)
    return std::nullopt;

  const ArrayType type{value.complex, precision_, uses.axes};
  const int rank = std::popcount(uses.axes);
  const int load_cost =
      std::array{cost_of_line_, dimensions_ > 2 ? kPlane : kWholeGrid, kWholeGrid}[rank - 1];
  if (bytes_ + bytes_of(type) > budget_ || !costs_at_least(value, load_cost)) return std::nullopt;
  return add(value, type);
}

Expr CoefficientCache::stored(const Expr& expr, Precision precision) {
  const AxisSet axes = expr.uses().axes;
  return axes == 0 ? expr : add(expr, {false, precision, axes}).re;
}

Expr CoefficientCache::blank() {
  const ArrayType type{false, precision_};
  budget_ += bytes_of(type);
  return add(0, type).re;
}

Index CoefficientCache::bytes_of(const ArrayType& type) const {
  Index bytes = 0;
  for (const Layout layout : layouts()) bytes += split_.bytes(type, layout);
  return bytes;
}

Value CoefficientCache::add(const Value& value, const ArrayType& type) {
  if (!stores_) return value;
  bytes_ += bytes_of(type);
  entries_.push_back({value, type});
  return Value::load(kFieldSlots + static_cast<int>(entries_.size()) - 1, type);
}

std::vector<Layout> CoefficientCache::layouts() const {
  if (split_.transposes()) return {Layout::kPrimary, Layout::kTransposed};
  return {Layout::kPrimary};
}

void CoefficientCache::declare(std::vector<ArrayType>& arrays) const {
  for (const Entry& entry : entries_) arrays.push_back(entry.type);
}

void CoefficientCache::fill(Domain& domain) {
  formula::Rewriter locate = domain.grid().locator();
  std::vector<std::unique_ptr<Operation>> maps;
  maps.reserve(entries_.size());
  for (const auto& [value, type] : entries_) {
    maps.push_back(domain.backend().prepare(
        PointwiseSpec{Precision::kDouble, {type}, {{0, value.each_part(locate)}}}));
  }
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    const ArrayType& type = entries_[i].type;
    for (const Layout layout : layouts()) {
      const PaddedBox box = domain.box(layout);
      memory_.push_back(domain.backend().allocate(box.bytes(type)));
      const View view = box.view(memory_.back().get(), type);
      const Block own = domain.block(layout);
      Block all = box.readable();
      for (int axis = 0; axis < kAxes; ++axis) {
        all.first[axis] += own.first[axis];
        if (!(type.axes & axis_bit(axis))) all.count[axis] = 1;
      }
      maps[i]->run({all, std::array{view.narrowed(own, all)}, {}});
      views_[static_cast<int>(layout)].push_back(view);
    }
  }
}

}  // namespace quench
