#include "solvers/exec/coefficient_cache.hpp"

#include <algorithm>
#include <bit>
#include <unordered_set>

#include "kernels/formula/calculus.hpp"

namespace quench {

namespace {

constexpr std::size_t kMaxEntries = 24;

// Whether the work in `value` that varies along all of its axes reaches `threshold`. Work on fewer
// axes is shared between points, or gets a smaller entry of its own.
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

// A split step should hold under three fields. It needs two, or three with transposes, so its cache
// may take 3/4 or 1/64 of a field. A stencil's cache may take one real field.
Index budget_for(const Mesh& mesh) {
  constexpr Index kAlwaysAffordable = Index{16} << 20;
  if (!mesh.split().is_slabs()) return kAlwaysAffordable + mesh.field_bytes(kReal);
  const Index field = mesh.field_bytes(kComplex);
  return std::max(kAlwaysAffordable, mesh.split().transposes() ? field / 64 : field * 3 / 4);
}

}  // namespace

CoefficientCache::CoefficientCache(const Mesh& mesh) : mesh_(mesh), budget_(budget_for(mesh)) {}

CoefficientCache CoefficientCache::none(const Mesh& mesh) {
  CoefficientCache cache(mesh);
  cache.stores_ = false;
  return cache;
}

Value CoefficientCache::cached(const Value& value) {
  if (value.complex) {
    if (std::optional<Value> load = try_to_add(value)) return *load;
  }
  Rewriter rewriter([&](const Expr& node) -> std::optional<Expr> {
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
  for (const auto& [held, arg, views, is_final] : entries_) {
    if (!value.complex && !held.complex && held.re.identity() == value.re.identity())
      return arg.value();
  }
  const formula::Uses uses = value.uses();
  if (uses.axes == 0 || uses.scalars || uses.data || entries_.size() >= kMaxEntries)
    return std::nullopt;

  const ArrayType type{value.complex, precision(), uses.axes};
  const Index members = members_of(value);
  // The members' own lines or planes outgrow the hardware's caches, as the grid does.
  const int rank = members > 1 ? kAxes : std::popcount(uses.axes);
  const int load_cost = std::array{cost_of_line_, mesh_.grid().dimensions > 2 ? kPlane : kWholeGrid,
                                   kWholeGrid}[rank - 1];
  if (bytes_ + bytes_of(type, members) > budget_ || !costs_at_least(value, load_cost))
    return std::nullopt;
  return add(value, type);
}

Expr CoefficientCache::stored(const Expr& expr, Precision precision) {
  const AxisSet axes = expr.uses().axes;
  return axes == 0 ? expr : add(expr, {false, precision, axes}).re;
}

ArrayArg CoefficientCache::blank() {
  const ArrayType type{kReal, precision()};
  budget_ += bytes_of(type, 1);
  return ArrayArg::of(add(0, type).re);
}

Index CoefficientCache::bytes_of(const ArrayType& type, Index members) const {
  if (members > 1) return mesh_.box().bytes(type, members);
  Index bytes = 0;
  for (const Layout layout : layouts()) bytes += mesh_.split().bytes(type, layout);
  return bytes;
}

Value CoefficientCache::add(const Value& value, const ArrayType& type) {
  if (!stores_) return value;
  bytes_ += bytes_of(type, members_of(value));
  return entries_.emplace_back(Entry{value, {{kName, static_cast<int>(entries_.size())}, type}})
      .arg.value();
}

std::vector<Layout> CoefficientCache::layouts() const {
  if (mesh_.split().transposes()) return {Layout::kPrimary, Layout::kTransposed};
  return {Layout::kPrimary};
}

void CoefficientCache::fill(Domain& domain, const Bindings& parameters) {
  for (const Entry& entry : std::span(entries_).subspan(fillers_.size()))
    fillers_.emplace_back(domain, KernelSpec{.name = "fill_cache",
                                             .outputs = {{entry.arg, entry.value}},
                                             .is_shared = members_of(entry.value) == 1});
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    if (entries_[i].is_final) continue;
    entries_[i].is_final =
        !depends_on(entries_[i].value.re + entries_[i].value.im,
                    [](const Expr& leaf) { return leaf.op() == Op::kParameter; });
    const ArrayType& type = entries_[i].arg.type;
    const Index members = members_of(entries_[i].value);
    for (const Layout layout : layouts()) {
      const PaddedBox box = domain.box(layout);
      View& view = entries_[i].views[static_cast<int>(layout)];
      if (view.data == nullptr)
        view = box.view(
            memory_.emplace_back(domain.backend().allocate(box.bytes(type, members))).get(), type,
            members);
      const Block& own = domain.block(layout);
      Block all = box.readable();
      for (int axis = 0; axis < kAxes; ++axis) {
        all.first[axis] += own.first[axis];
        if (!(type.axes & axis_bit(axis))) all.count[axis] = 1;
      }
      fillers_[i].run_on(all, {{entries_[i].arg, view.narrowed(own, all)}, parameters}, layout);
    }
  }
}

}  // namespace quench
