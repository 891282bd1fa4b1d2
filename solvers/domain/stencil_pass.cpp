#include "solvers/domain/stencil_pass.hpp"

#include <algorithm>

namespace quench {

StencilPass::StencilPass(Domain& domain, StencilSpec spec, Halos& halos, const Tables& tables)
    : domain_(&domain),
      halos_(&halos),
      tables_(&tables),
      reach_(spec.reach()),
      folds_(folds_of(spec.map.reductions)),
      inner_{.count = domain.block(Layout::kHome).count} {
  tables.declare(spec.map.arrays);
  for (const Output& output : spec.map.outputs) writes_.set(output.slot);
  for (const formula::Expr& node : post_order(spec.roots())) {
    if (node.op() != formula::Op::kLoad || node.leaf().id >= kFieldSlots) continue;
    if (!spec.interims.empty() || node.leaf().offset != formula::Offset{}) {
      needs_halo_.set(node.leaf().id);
    }
  }
  operation_ = domain.backend().prepare(spec);

  constexpr Index kFewestOverlappedPoints = 4096;
  for (int axis = kAxes - 1; axis >= 0; --axis) {
    for (const int side : {0, 1}) {
      if (!halos.faces_rank(axis, side)) continue;
      const Index rest = std::max(inner_.count[axis] - reach_, Index{0});
      shell_.push_back(inner_.slice(axis, side == 0 ? 0 : rest, reach_));
      inner_ = inner_.slice(axis, side == 0 ? reach_ : 0, rest);
    }
  }
  // Totals come from one launch.
  if (inner_.points() < kFewestOverlappedPoints || reach_ == 0 || !folds_.empty()) shell_.clear();
}

void StencilPass::run_on(const Block& part, std::span<const double> scalars) {
  Block block = domain_->block(Layout::kHome);
  Block readable = domain_->box(Layout::kHome).readable();
  for (int axis = 0; axis < kAxes; ++axis) {
    block = block.slice(axis, part.first[axis], part.count[axis]);
    readable.first[axis] -= part.first[axis];
  }
  part_views_.clear();
  for (const View& view : views_) part_views_.push_back(view.narrowed({}, part));
  operation_->run({block, part_views_, scalars, readable});
}

StencilPass& StencilPass::run(std::span<Field* const> fields, std::span<const double> scalars) {
  views_.assign(kFieldSlots, {});
  std::vector<View> stale;
  for (std::size_t slot = 0; slot < fields.size(); ++slot) {
    if (fields[slot] == nullptr) continue;
    views_[slot] = domain_->view(*fields[slot]);
    if (!needs_halo_[slot] || fields[slot]->fresh_halo >= reach_) continue;
    stale.push_back(views_[slot]);
    fields[slot]->fresh_halo = reach_;
  }
  std::ranges::copy(tables_->views(Layout::kHome), std::back_inserter(views_));

  const Block whole{.count = domain_->block(Layout::kHome).count};
  halos_->start(stale, whole.count, reach_);
  if (shell_.empty() || stale.empty()) {
    halos_->finish();
    run_on(whole, scalars);
  } else {
    run_on(inner_, scalars);
    halos_->finish();
    for (const Block& part : shell_) run_on(part, scalars);
  }
  for (std::size_t slot = 0; slot < fields.size(); ++slot) {
    if (writes_[slot]) fields[slot]->fresh_halo = 0;
  }
  return *this;
}

std::vector<double> StencilPass::totals() const {
  return domain_->ranks().fold(operation_->totals(), folds_);
}

}  // namespace quench
