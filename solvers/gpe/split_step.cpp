#include "solvers/gpe/split_step.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "solvers/base/errors.hpp"
#include "solvers/gpe/arguments.hpp"

namespace quench::gpe {

namespace {

// Where a closing substep leaves psi. The open state is kPsi.
constexpr ArrayArg kClosed = ArrayArg::field("closed_psi", kComplex);

// Throws if projections that each remove this share of the norm add up to a visible loss. A
// reservoir makes up for all but the latest few.
void require_small_loss(const Stage& stage, const Model& model, double share, Index projections,
                        double time) {
  constexpr double kMostLost = 0.01;
  constexpr Index kLatestFew = 10;
  const Index counted = real(model.damping).is(0) ? std::max(projections, kLatestFew) : kLatestFew;
  if (!(share * static_cast<double>(counted) > kMostLost)) return;
  throw NumericalError(fmt::format(
      "{}: the steps carry atoms beyond gpe.cutoff, where they are lost: {:.2g} of the norm in the "
      "last few, at t = {:g}. Use a smaller dt than {:g}; g n dt should be well below hbar",
      stage.origin, share, time, stage.dt()));
}

}  // namespace

// Suzuki's five substeps stay within the step, unlike a triple jump's three, and err far less. Each
// must be symmetric in time, so under rotation, where Kx and Ky do not commute, each is a pair.
std::vector<double> SplitStep::substep_shares(const Model& model) {
  if (model.method == Method::kSplitStep) return {1};
  const double outer = 1 / (4 - std::cbrt(4.0));
  const int parts = real(model.rotation).is(0) ? 1 : 2;
  std::vector<double> shares;
  for (const double share : {outer, outer, 1 - 4 * outer, outer, outer})
    shares.insert(shares.end(), parts, share / parts);
  return shares;
}

// Output closes psi on a copy, and the dipoles' work fields are free again by the time it looks.
Workspace SplitStep::workspace(const Model& model) {
  const FieldCount psi{.complex = model.components()};
  return {.peak = 2 * psi + FieldCount{.complex = model.dipolar_work_fields()},
          .with_state = 2 * psi,
          .restart = psi};
}

SplitStep::KineticPropagators SplitStep::plan(Hamiltonian& hamiltonian, const Stage& stage) {
  KineticPropagators propagators;
  if (stage.steps() == 0) return propagators;
  for (const double share : substep_shares(hamiltonian.model))
    propagators.try_emplace(share, hamiltonian, stage.grid, share * kDt);
  return propagators;
}

SplitStep::SplitStep(Domain& domain, const Stage& stage, const Model& model, FieldSet psi,
                     const StartPoint& start)
    : GpeStepper(domain, stage, model, std::move(psi), start.step),
      shares_(substep_shares(model)),
      kinetic_propagators_(plan(hamiltonian_, stage)),
      local_propagator_(hamiltonian_),
      aliasing_(domain, stage, hamiltonian_.model) {
  diagnostics_.emplace(domain, hamiltonian_, spectral_kinetic(domain, hamiltonian_));
  std::optional<SpectralPipeline> projection;
  if (stage.steps() > 0) {
    if (model.holds_norm) {
      norm_controller_.emplace(hamiltonian_, stage);
      normalizer_.emplace(domain);
    }
    const KineticPropagator& kinetic = kinetic_propagators_.begin()->second;
    const Index period = std::lcm(substeps(), kinetic.alternates() ? 2 : 1);
    opening_ = prepare(step_ * substeps(), SubstepKind::kOpening);
    std::vector<SpectralPipeline> middles;
    for (Index substep = 0; substep < period; ++substep) {
      middles.push_back(prepare(substep, SubstepKind::kMiddle));
      if (substep % substeps() == 0) closings_.push_back(prepare(substep, SubstepKind::kClosing));
    }
    middles_.emplace(domain, std::move(middles));
    if (model.cutoff && step_ == 0 && start.saved == nullptr) {
      kinetic.project(
          projection.emplace(domain, "project").load(members(kPsi, model.components())));
      projection->store().end();
    }
  }
  hamiltonian_.fill(domain, stage.dt());
  if (projection) projection->run({kPsi, psi_});
  if (start.saved != nullptr && stage.steps() > 0) restore(domain, *start.saved, restart_state());
}

SpectralPipeline SplitStep::prepare(Index substep, SubstepKind kind) const {
  const Index place = substep % substeps();
  const double earlier_share = shares_[(place + substeps() - 1) % substeps()];
  const Expr earlier = earlier_share * kDt;
  const Expr later = shares_[place] * kDt;
  Expr time = 0;
  for (const double share : std::span(shares_).first(place)) time = time + share * kDt;
  const KineticPropagator& ending = kinetic_propagators_.at(earlier_share);
  const bool backwards = ending.alternates() && substep % 2 == 1;
  const int axis = ending.first_axis(backwards);
  const SpectralPipeline::Storage storage =
      members(kind == SubstepKind::kClosing ? kClosed : kPsi, hamiltonian_.components());

  SpectralPipeline pipeline(domain_, "split_step", &hamiltonian_.cache, axis);
  pipeline.carry(loads(kPsi, hamiltonian_.components()), storage);
  TimeSpan before{{{earlier / 2, time - earlier / 4}}};
  TimeSpan after;
  if (kind != SubstepKind::kOpening) {
    ending.finish(pipeline, {time - earlier / 2, ending.alternates() && !backwards, -1});
  } else if (substep > 0 && merges_halves() && local_propagator_.is_unitary() &&
             hamiltonian_.model.mixes() && !hamiltonian_.model.cutoff) {
    // A stage that has been made longer goes on as if it had never been closed.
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
  pipeline.store().end();
  return pipeline;
}

// An inexact propagator over both halves would spoil the cancellation that gives the fourth order.
bool SplitStep::merges_halves() const {
  const Model& model = hamiltonian_.model;
  return local_propagator_.is_pure_phase() ||
         (model.method == Method::kSplitStep && !model.dipolar && !norm_controller_);
}

LocalPropagator::PerComponent SplitStep::mu(bool after_step) const {
  if (norm_controller_) return norm_controller_->mu(after_step);
  LocalPropagator::PerComponent given;
  for (const Formula& formula : hamiltonian_.model.chemical_potential)
    given.push_back(real(formula));
  return given;
}

// The dipolar factor goes between the halves of the rest of N. It keeps the density, so its own
// halves always merge.
void SplitStep::append_local(SpectralPipeline& pipeline, int axis,
                             const SpectralPipeline::Storage& storage, const TimeSpan& before,
                             const TimeSpan& after) const {
  const Model& model = hamiltonian_.model;
  const TimeSpan both = before.joined(after);
  const bool merges = merges_halves();
  if (!merges) local_propagator_.append(pipeline, before, mu(false));

  const bool measures = norm_controller_ && !after.pieces.empty();
  if (model.dipolar) {
    const auto factor = local_propagator_.prepare_dipoles(pipeline, axis, storage, both);
    const auto times = [&](const Expr& share) {
      Values psi = SpectralPipeline::values_of(storage);
      for (Value& value : psi) value = value * factor(share);
      return psi;
    };
    const Expr share_before = before.pieces.empty() ? 0 : before.duration() / both.duration();
    if (measures) pipeline.reduce(norm_controller_->sums(times(share_before)));
    pipeline.carry(times(1), storage);
  } else if (measures) {
    pipeline.reduce(norm_controller_->sums(pipeline.carried()));
  }
  local_propagator_.append(pipeline, merges ? both : after, mu(true));
}

Bindings SplitStep::bindings(const FieldSet& work, const FieldSet& closed) const {
  Bindings all{{kPsi, psi_},         {kClosed, closed},
               {kDipolarWork, work}, stage_.clock_at(position()),
               {kDt, stage_.dt()},   {KineticPropagator::kStep, position()}};
  if (norm_controller_) norm_controller_->bind_mu(all);
  return all;
}

void SplitStep::advance(Index steps) {
  const Index last = std::min(step_ + steps, stage_.steps());
  if (step_ == last) return;
  if (norm_controller_ && !is_open_)
    norm_controller_->start(diagnose({psi_}).at("chemical_potential"));
  std::vector<Field> work = domain_.make_fields(hamiltonian_.model.dipolar_work_fields(), kComplex);
  const FieldSet dipolar_work = pointers(work);
  PipelineCycle& middles = middles_.value();
  for (; step_ < last; ++step_) {
    if (hamiltonian_.model.cutoff) enforce_cutoff(dipolar_work);
    for (Index substep = step_ * substeps(); substep < (step_ + 1) * substeps(); ++substep) {
      const bool opens = !std::exchange(is_open_, true);
      if (opens) opening_.value().run(bindings(dipolar_work), &middles.pipeline(substep + 1));
      const SpectralPipeline& pipeline =
          opens ? opening_.value() : middles.run(substep, bindings(dipolar_work));
      if (norm_controller_) norm_controller_->update_mu(pipeline.results(), step_);
    }
  }
  middles.flush();
  work.clear();
  if (!finished()) return;
  close_into(psi_);
  is_open_ = false;
}

// Projects psi and checks for aliasing now and then. The schedule follows the step's number alone,
// so that neither output nor a restart moves it.
void SplitStep::enforce_cutoff(const FieldSet& work) {
  // Each projection loses O(dt^4) of the norm and costs about a step. Between two, what lies beyond
  // the cutoff can grow by exp(g n dt) a step.
  constexpr Index kStepsPerProjection = 16;
  constexpr Index kStepsPerCheck = 2 * kStepsPerProjection;
  if (step_ % kStepsPerProjection != 0) return;
  const double time = stage_.clock_at(position()).time;
  if (std::exchange(is_open_, false)) {
    middles_.value().flush();
    const Results powers = run_closing(psi_, work).results();
    require_small_loss(
        stage_, hamiltonian_.model,
        powers[KineticPropagator::kPowerBeyondCutoff] / powers[KineticPropagator::kPower],
        step_ / kStepsPerProjection, time);
  }
  if (step_ % kStepsPerCheck == 0) aliasing_.run(psi_, time);
}

const SpectralPipeline& SplitStep::run_closing(const FieldSet& closed, const FieldSet& work) {
  return closings_[step_ % closings_.size()].run(bindings(work, closed));
}

void SplitStep::close_into(const FieldSet& closed) {
  std::vector<Field> work = domain_.make_fields(hamiltonian_.model.dipolar_work_fields(), kComplex);
  const SpectralPipeline& closing = run_closing(closed, pointers(work));
  if (norm_controller_)
    normalizer_.value().scale(closed, norm_controller_->scales(closing.results()));
}

State SplitStep::state() {
  if (!is_open_) return {psi_};
  State state{{}, domain_.make_fields(hamiltonian_.components(), kComplex)};
  state.fields = pointers(state.copies);
  close_into(state.fields);
  return state;
}

RestartState SplitStep::restart_state() {
  RestartState state = restart_state_of("psi", psi_);
  state.numbers["is_open"] = &is_open_;
  return norm_controller_ ? state.add(norm_controller_->restart_state()) : state;
}

}  // namespace quench::gpe
