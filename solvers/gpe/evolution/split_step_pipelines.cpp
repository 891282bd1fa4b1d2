// Builds the pipelines of a split step from its factors K and N. split_step.cpp runs them.
#include <numeric>
#include <utility>

#include "solvers/gpe/core/arguments.hpp"
#include "solvers/gpe/evolution/split_step.hpp"

namespace quench::gpe {

void SplitStep::prepare_period(bool alternates) {
  const Index period = std::lcm(substeps(), alternates ? 2 : 1);
  std::vector<SpectralPipeline> middles;
  for (Index substep = 0; substep < period; ++substep) {
    middles.push_back(prepare(substep, SubstepKind::kMiddle));
    if (substep % substeps() == 0) closings_.push_back(prepare(substep, SubstepKind::kClosing));
  }
  if (hamiltonian_.integrals.varies()) std::swap(middles, integrating_middles_);
  middles_.emplace(domain_, std::move(middles));
  // Joining the substeps takes one more kernel, which only a batch has the work to repay.
  if (substeps() == 1 || domain_.members() == 1 || hamiltonian_.kinetic.axes().size() > 1 ||
      !integrating_middles_.empty() || !hamiltonian_.long_range.empty())
    return;
  SpectralPipeline whole = pipeline_for(0, SubstepKind::kMiddle);
  for (Index place = 0; place < substeps(); ++place)
    append_substep(whole, place, SubstepKind::kMiddle);
  if (whole.store().allow_repeats().repeats()) whole_step_ = std::move(whole.end());
}

std::pair<int, bool> SplitStep::direction_of(Index substep) const {
  const KineticPropagator& kinetic = kinetic_propagators_.begin()->second;
  const bool backwards = kinetic.alternates() && substep % 2 == 1;
  return {kinetic.first_axis(backwards), backwards};
}

SpectralPipeline::Storage SplitStep::storage_of(SubstepKind kind) const {
  return members(kind == SubstepKind::kClosing ? kClosed : kPsi, hamiltonian_.components());
}

SpectralPipeline SplitStep::pipeline_for(Index substep, SubstepKind kind) const {
  SpectralPipeline pipeline(domain_, "split_step", &hamiltonian_.cache,
                            direction_of(substep).first);
  pipeline.use_halos().carry(loads(kPsi, hamiltonian_.components()), storage_of(kind));
  return pipeline;
}

SpectralPipeline SplitStep::prepare(Index substep, SubstepKind kind) const {
  SpectralPipeline pipeline = pipeline_for(substep, kind);
  append_substep(pipeline, substep, kind);
  pipeline.store();
  if (kind == SubstepKind::kMiddle && substeps() == 1 && hamiltonian_.kinetic.axes().size() == 1)
    pipeline.allow_repeats();
  pipeline.end();
  return pipeline;
}

void SplitStep::append_substep(SpectralPipeline& pipeline, Index substep, SubstepKind kind) const {
  const Index place = substep % substeps();
  const double earlier_share = shares_[(place + substeps() - 1) % substeps()];
  const Expr earlier = earlier_share * kDt;
  const Expr later = shares_[place] * kDt;
  Expr time = 0;
  for (const double share : std::span(shares_).first(place)) time = time + share * kDt;
  const KineticPropagator& ending = kinetic_propagators_.at(earlier_share);
  const auto [axis, backwards] = direction_of(substep);
  const SpectralPipeline::Storage storage = storage_of(kind);
  TimeSpan before{{{earlier / 2, time - earlier / 4}}};
  TimeSpan after;
  if (kind == SubstepKind::kMiddle || kind == SubstepKind::kClosing) {
    ending.finish(pipeline, {time - earlier / 2, ending.alternates() && !backwards, -1});
    if (hamiltonian_.integrals.varies()) pipeline.store().end().load(storage);
  } else if (kind == SubstepKind::kContinuation) {
    local_propagator_.append(pipeline, before.reversed(), mu(false));
  } else {
    before = {};
  }
  if (kind != SubstepKind::kClosing) after = {{{later / 2, time + later / 4}}};
  append_local(pipeline, axis, storage, before, after);
  if (kind != SubstepKind::kClosing) {
    kinetic_propagators_.at(shares_[place]).start(pipeline, {time + later / 2, backwards, 0});
  } else {
    if (hamiltonian_.model.cutoff) ending.project(pipeline);
    if (norm_controller_) pipeline.reduce(norm_controller_->sums(pipeline.carried()));
  }
}

// An inexact propagator over both halves would spoil the cancellation that gives the fourth order.
bool SplitStep::merges_halves() const {
  const Model& model = hamiltonian_.model;
  return local_propagator_.is_pure_phase() ||
         (model.method == Method::kSplitStep && !model.has_long_range() && !norm_controller_);
}

LocalPropagator::PerComponent SplitStep::mu(bool after_step) const {
  if (norm_controller_) return norm_controller_->mu(after_step);
  LocalPropagator::PerComponent given;
  for (const Formula& formula : hamiltonian_.model.chemical_potential)
    given.push_back(real(formula));
  return given;
}

// The long-range factor goes between the halves of the rest of N. It keeps the density, so its own
// halves always merge.
void SplitStep::append_local(SpectralPipeline& pipeline, int axis,
                             const SpectralPipeline::Storage& storage, const TimeSpan& before,
                             const TimeSpan& after) const {
  const Model& model = hamiltonian_.model;
  const TimeSpan both = before.joined(after);
  const bool merges = merges_halves();
  if (!merges) local_propagator_.append(pipeline, before, mu(false));

  const bool measures = norm_controller_ && !after.pieces.empty();
  if (model.has_long_range()) {
    const auto prepared = [&](const TimeSpan& span) {
      return local_propagator_.prepare_long_range(pipeline, axis, storage, span);
    };
    TimeSpan due = before;
    if (!LongRange::adds_over_time(model) && !before.pieces.empty() && !after.pieces.empty())
      pipeline.carry(prepared(std::exchange(due, {}))(1), storage);
    const auto times = prepared(due.joined(after));
    const Expr share_before = due.pieces.empty() ? 0 : due.duration() / both.duration();
    if (measures) pipeline.reduce(norm_controller_->sums(times(share_before)));
    pipeline.carry(times(1), storage);
  } else if (measures) {
    pipeline.reduce(norm_controller_->sums(pipeline.carried()));
  }
  local_propagator_.append(pipeline, merges ? both : after, mu(true));
}

SpectralPipeline& SplitStep::opening(const Steps& next) {
  if (continuation_) return *continuation_;
  const Index phase = next.number % std::ssize(closings_);
  if (!openings_.contains(phase))
    openings_.emplace(phase, prepare(phase * substeps(), SubstepKind::kOpening));
  return openings_.at(phase);
}

}  // namespace quench::gpe
