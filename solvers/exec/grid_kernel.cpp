#include "solvers/exec/grid_kernel.hpp"

#include <algorithm>

namespace quench {

GridKernel::GridKernel(Domain& domain, PointwiseSpec spec, const CoefficientCache* cache)
    : domain_(&domain), cache_(cache), folds_(ops_of(spec.reductions)) {
  if (cache != nullptr) cache->declare(spec.arrays);
  formula::Rewriter locate = domain.grid().locator();
  for (Output& output : spec.outputs) {
    output.value = output.value.each_part(locate);
    writes_.set(output.slot);
  }
  for (Reduction& reduction : spec.reductions) reduction.term = locate(reduction.term);
  note_reads(spec.roots());
  workload_ = workload_of(StencilSpec{spec}, domain.grid().long_axes());
  operation_ = domain.backend().prepare(spec);
}

GridKernel::GridKernel(Domain& domain, SweepSpec spec, const CoefficientCache* cache)
    : domain_(&domain),
      cache_(cache),
      required_layout_(domain.split().layout_for(spec.axis)),
      folds_(spec.reduce_ops()) {
  if (cache != nullptr) cache->declare(spec.arrays);
  formula::Rewriter locate = domain.grid().locator();
  for (SweepSpec::Step& step : spec.steps) {
    for (formula::Value& value : step.values) value = value.each_part(locate);
    for (Reduction& reduction : step.reductions) reduction.term = locate(reduction.term);
    for (const int slot : step.slots) writes_.set(slot);
    note_reads(step.roots());
  }
  workload_ = workload_of({&spec, 1}, domain.grid().long_axes());
  operation_ = domain.backend().prepare(spec);
  if (spec.axis < 2 && folds_.empty() && !domain.split().transposes() &&
      domain.backend().fuses(spec))
    fusable_sweep_ = std::move(spec);
}

void GridKernel::note_reads(std::span<const formula::Expr> roots) {
  for (const formula::Expr& node : post_order(roots)) {
    if (node.op() == formula::Op::kLoad && node.leaf().id < kFieldSlots) reads_.set(node.leaf().id);
  }
}

Layout GridKernel::choose_layout(std::span<Field* const> fields) const {
  if (required_layout_) return *required_layout_;
  for (std::size_t slot = 0; slot < fields.size(); ++slot) {
    if (reads_[slot]) return fields[slot]->layout;
  }
  return Layout::kPrimary;
}

GridKernel& GridKernel::run(std::span<Field* const> fields, std::span<const double> scalars) {
  finish_run(begin_run(fields, scalars));
  return *this;
}

Launch GridKernel::begin_run(std::span<Field* const> fields, std::span<const double> scalars) {
  const Layout layout = choose_layout(fields);
  for (std::size_t slot = 0; slot < fields.size(); ++slot) {
    if (reads_[slot]) domain_->ensure_layout(*fields[slot], layout);
  }
  views_.resize(kFieldSlots);
  for (std::size_t slot = 0; slot < fields.size(); ++slot) {
    if (writes_[slot]) {
      fields[slot]->layout = layout;
      fields[slot]->fresh_halo = 0;
    }
    if (writes_[slot] || reads_[slot]) views_[slot] = domain_->view(*fields[slot]);
  }
  if (cache_ != nullptr) std::ranges::copy(cache_->views(layout), std::back_inserter(views_));
  Block block = domain_->block(layout);
  std::ranges::transform(block.count, most_points_, block.count.begin(), std::ranges::min);
  return {block, views_, scalars};
}

void GridKernel::finish_run(const Launch& launch) {
  operation_->run(launch);
  domain_->work_done().add(workload_, launch.block.points());
}

void GridKernel::run_on_part(const Field& field, const Block& part, const View& to,
                             std::span<const double> scalars) {
  views_.resize(kFieldSlots);
  views_[0] = domain_->view(field);
  if (cache_ != nullptr) std::ranges::copy(cache_->views(field.layout), std::back_inserter(views_));
  const Block own = domain_->block(field.layout);
  for (View& view : std::span(views_).subspan(kFieldSlots)) view = view.narrowed(own, part);
  views_[0] = views_[0].narrowed(own, part);
  views_[1] = to;
  finish_run({part, views_, scalars});
}

void GridKernel::run_before(const GridKernel& next, Field& field, std::span<const double> scalars) {
  const Layout layout = required_layout_.value_or(field.layout);
  if (next.required_layout_.value_or(layout) == layout) {
    run({&field, &field}, scalars);
    return;
  }
  domain_->ensure_layout(field, layout);
  if (writes_[1]) {
    domain_->transpose(
        field, [&](const Block& part, const View& to) { run_on_part(field, part, to, scalars); });
    return;
  }
  const int axis = domain_->split().split_axis(layout);
  const Transposer::Source copy = domain_->copy_of(field);
  Block unswept = domain_->block(layout);
  domain_->transpose(field, [&](const Block& part, const View& to) {
    const Index layers = part.first[axis] + part.count[axis] - unswept.first[axis];
    if (layers > 0) {
      run_on_part(field, unswept.slice(axis, 0, layers), {}, scalars);
      unswept = unswept.slice(axis, layers, unswept.count[axis] - layers);
    }
    copy(part, to);
  });
}

std::vector<double> GridKernel::results() const {
  return domain_->ranks().allreduce(operation_->results(), folds_);
}

std::vector<Reduction> sums(std::initializer_list<formula::Expr> terms) {
  std::vector<Reduction> reductions;
  for (const formula::Expr& term : terms) reductions.push_back({ReduceOp::kSum, term});
  return reductions;
}

}  // namespace quench
