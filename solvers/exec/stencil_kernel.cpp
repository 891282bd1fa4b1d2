#include "solvers/exec/stencil_kernel.hpp"

#include <algorithm>

#include "kernels/stencil_layers.hpp"

namespace quench {
namespace {

AxisSet axes_that_wrap(const Domain& domain, const Boundaries& boundaries, int reach) {
  AxisSet axes = periodic_axes(boundaries);
  for (int axis = 0; axis < kAxes; ++axis) {
    const Index n = domain.grid().points[axis];
    if (domain.split().process_grid()[axis] > 1 || n < reach || (axis == 0 && n % 2 == 1))
      axes &= ~axis_bit(axis);
  }
  return axes;
}

}  // namespace

StencilKernel::StencilKernel(Domain& domain, StencilSpec spec, HaloExchange& halos,
                             const CoefficientCache& cache, const BoundaryConditions* conditions)
    : domain_(&domain),
      halos_(&halos),
      cache_(&cache),
      reach_(spec.reach()),
      folds_(ops_of(spec.map.reductions)),
      inner_{.count = domain.block(Layout::kPrimary).count} {
  cache.declare(spec.map.arrays);
  spec.grid = domain.grid().points;
  for (const Output& output : spec.map.outputs) writes_.set(output.slot);
  const std::size_t in_set = conditions != nullptr ? conditions->walls.size() : 1;
  for (const auto& [source, margin] : StencilLayers(spec).margins) {
    const auto [op, slot] = source;
    if (op != formula::Op::kLoad || slot >= kFieldSlots || margin == Margin{}) continue;
    for (std::size_t i = 0; i < in_set; ++i) needs_halo_.set(slot / in_set * in_set + i);
  }
  workload_ = workload_of(spec, domain.grid().long_axes());
  operation_ = domain.backend().prepare(spec);
  if (conditions != nullptr && needs_halo_.any()) {
    if (operation_->can_wrap()) wraps_ = axes_that_wrap(domain, conditions->boundaries, reach_);
    boundary_fill_.emplace(domain, *conditions, reach_, wraps_);
  }
  find_shell();
}

void StencilKernel::find_shell() {
  constexpr Index kFewestOverlappedPoints = 4096;
  for (int axis = kAxes - 1; axis >= 0; --axis) {
    for (const int side : {0, 1}) {
      if (!halos_->faces_rank(axis, side)) continue;
      const Index rest = std::max(inner_.count[axis] - reach_, Index{0});
      shell_.push_back(inner_.slice(axis, side == 0 ? 0 : rest, reach_));
      inner_ = inner_.slice(axis, side == 0 ? reach_ : 0, rest);
    }
  }
  // Totals come from one launch.
  if (inner_.points() < kFewestOverlappedPoints || reach_ == 0 || !folds_.empty()) shell_.clear();
}

void StencilKernel::run_on(const Block& part, std::span<const double> scalars) {
  Block block = domain_->block(Layout::kPrimary);
  Block readable = domain_->box(Layout::kPrimary).readable();
  if (part.count == block.count) {
    operation_->run({block, views_, scalars, readable, wraps_});
    return;
  }
  for (int axis = 0; axis < kAxes; ++axis) {
    block = block.slice(axis, part.first[axis], part.count[axis]);
    readable.first[axis] -= part.first[axis];
  }
  part_views_ = views_;
  for (View& view : part_views_) view = view.narrowed({}, part);
  operation_->run({block, part_views_, scalars, readable, wraps_});
}

StencilKernel& StencilKernel::run(std::span<Field* const> fields, std::span<const double> scalars) {
  views_.resize(kFieldSlots);
  std::vector<View> stale;
  for (std::size_t slot = 0; slot < fields.size(); ++slot) {
    if (fields[slot] == nullptr) continue;
    views_[slot] = domain_->view(*fields[slot]);
    Field& field = *fields[slot];
    const bool is_fresh = field.fresh_halo >= reach_ && (field.skipped_halos & ~wraps_) == 0;
    if (!needs_halo_[slot] || is_fresh) continue;
    stale.push_back(views_[slot]);
    field.fresh_halo = reach_;
    field.skipped_halos = wraps_;
  }
  std::ranges::copy(cache_->views(Layout::kPrimary), std::back_inserter(views_));

  const Block whole{.count = domain_->block(Layout::kPrimary).count};
  domain_->work_done().add(workload_, whole.points());
  if (boundary_fill_) {
    halos_->start_exchange(stale, boundary_fill_->fill(stale, scalars), reach_);
  } else {
    halos_->start(stale, whole.count, reach_);
  }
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

std::vector<double> StencilKernel::results() const {
  return domain_->ranks().allreduce(operation_->results(), folds_);
}

}  // namespace quench
