#include "solvers/gpe/evolution/split_step.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "solvers/base/errors.hpp"
#include "solvers/gpe/core/arguments.hpp"

namespace quench::gpe {

namespace {

constexpr Index kStepsPerRestoring = 512;  // see SplitStep::restore_norm
// Each projection loses O(dt^4) of the norm and costs about a step. Between two, what lies beyond
// the cutoff can grow by exp(g n dt) a step.
constexpr Index kStepsPerProjection = 16;

// Throws if projections that each remove this share of the norm add up to a visible loss. A
// reservoir makes up for all but the latest few.
void require_small_loss(const Model& model, double share, Index projections, const Steps& next) {
  constexpr double kMostLost = 0.01;
  constexpr Index kLatestFew = 10;
  const Index counted = real(model.damping).is(0) ? std::max(projections, kLatestFew) : kLatestFew;
  if (!(share * static_cast<double>(counted) > kMostLost)) return;
  throw NumericalError(fmt::format(
      "{}: the steps carry atoms beyond gpe.cutoff, where they are lost: {:.2g} of the norm in the "
      "last few, at t = {:g}. Use a smaller dt than {:g}; g n dt should be well below hbar",
      next.stage->origin, share, next.clock().time, next.dt()));
}

}  // namespace

// Suzuki's five substeps stay within the step, unlike a triple jump's three, and err far less. Each
// must be symmetric in time, so under rotation, where Kx and Ky do not commute, each is a pair. So
// is a step whose error step doubling estimates.
std::vector<double> SplitStep::substep_shares(const Stage& stage, const Model& model) {
  const int parts = real(model.rotation).is(0) ? 1 : 2;
  if (model.method == Method::kSplitStep)
    return stage.is_adaptive() ? std::vector(parts, 1.0 / parts) : std::vector{1.0};
  const double outer = 1 / (4 - std::cbrt(4.0));
  std::vector<double> shares;
  for (const double share : {outer, outer, 1 - 4 * outer, outer, outer})
    shares.insert(shares.end(), parts, share / parts);
  return shares;
}

// Output closes psi on a copy, and LongRange's work fields are free again by the time it looks. An
// estimate of a fixed step's error takes the place of that copy. Opening a step that holds the norm
// takes a field for the diagnostics.
Workspace SplitStep::workspace(const Stage& stage, const Model& model) {
  const FieldCount psi{.complex = model.components()};
  const int work = std::max(LongRange::work_fields(stage, model),
                            stage.is_adaptive() && model.holds_norm ? 1 : 0);
  return {.peak = (1 + std::max(StepControl::copies(stage), 1)) * psi + FieldCount{.complex = work},
          .with_state = 2 * psi,
          .restart = psi};
}

SplitStep::KineticPropagators SplitStep::plan(Hamiltonian& hamiltonian, const Stage& stage) {
  KineticPropagators propagators;
  if (!stage.evolves() && !stage.adds_vacuum_noise) return propagators;
  for (const double share : substep_shares(stage, hamiltonian.model))
    propagators.try_emplace(share, hamiltonian, stage.grid, share * kDt);
  return propagators;
}

SplitStep::SplitStep(Domain& domain, const Stage& stage, const Model& model, FieldSet psi,
                     const StartPoint& start)
    : Evolution(domain, stage, model, std::move(psi), start.step),
      shares_(substep_shares(stage, model)),
      kinetic_propagators_(plan(hamiltonian_, stage)),
      local_propagator_(hamiltonian_),
      aliasing_(domain, stage, hamiltonian_.model),
      limit_(domain, stage, hamiltonian_),
      dt_(stage.is_adaptive() ? stage.duration : stage.dt()),
      restores_norm_(domain.precision() == Precision::kSingle && local_propagator_.is_unitary() &&
                     !model.holds_norm),
      kept_norms_(domain.members()),
      first_kinetic_energies_(domain.members()) {
  hamiltonian_.integrals.prepare(Integrals::of_point_values(domain));
  diagnostics_.emplace(domain, hamiltonian_, spectral_kinetic(domain, hamiltonian_));
  control_steps_of(*this, start);
  if (stage.evolves()) {
    if (model.holds_norm) norm_controller_.emplace(domain, hamiltonian_);
    if (model.holds_norm || restores_norm_) normalizer_.emplace(domain);
    const KineticPropagator& kinetic = kinetic_propagators_.begin()->second;
    prepare_period(kinetic.alternates());
    // A stage that has been made longer goes on as if it had never been closed.
    if (start.step > 0 && start.saved == nullptr && !stage.is_adaptive() && merges_halves() &&
        local_propagator_.is_unitary() && model.mixes() && !model.cutoff) {
      continuation_ = prepare(start.step * substeps(), SubstepKind::kContinuation);
    } else {
      opening(control_->next());
    }
  }
  std::optional<SpectralPipeline> projection;
  if (model.cutoff && start.step == 0 && start.saved == nullptr &&
      (stage.evolves() || stage.adds_vacuum_noise)) {
    kinetic_propagators_.begin()->second.project(
        projection.emplace(domain, "project").load(members(kPsi, model.components())));
    projection->store().end();
  }
  hamiltonian_.fill(domain, dt_);
  if (projection) projection->run({kPsi, psi_});
  if (start.saved != nullptr && stage.evolves()) restore(domain, *start.saved, restart_state());
  hamiltonian_.integrals.run({{kPsi, psi_}, stage.clock_at(0)});  // gives the results their places
}

void SplitStep::set_dt(double dt) {
  if (std::exchange(dt_, dt) != dt) hamiltonian_.cache.fill(domain_, {kDt, dt});
}

Bindings SplitStep::bindings(const Steps& next, const FieldSet& work, const FieldSet& closed) {
  Bindings all{{kPsi, psi_},
               {kClosed, closed},
               {kLongRangeWork, work},
               next.clock(),
               {kDt, dt_},
               {KineticPropagator::kStep, static_cast<double>(next.number)}};
  if (norm_controller_) norm_controller_->bind_mu(all);
  return all.add(hamiltonian_.integrals.last_results());
}

// N keeps the densities, so their integrals are taken just before it, and hold throughout it.
const SpectralPipeline& SplitStep::run_integrating(SpectralPipeline& pipeline, const Steps& next,
                                                   Index place, const FieldSet& psi,
                                                   const Bindings& bound) {
  Integrals& integrals = hamiltonian_.integrals;
  bool is_due = true;
  for (std::size_t i = 0; i < pipeline.sweeps(); ++i) {
    if (is_due && integrals.are_read_by(pipeline.sweep(i))) {
      // The layout decides how sums round, and an output may have moved a closed psi.
      for (Field* field : psi) {
        if (i == 0) domain_.ensure_layout(*field, Layout::kPrimary);
      }
      integrals.run(
          {{kPsi, psi}, next.clock(std::reduce(shares_.begin(), shares_.begin() + place))});
      is_due = false;
    }
    pipeline.run_sweep(i, bound, nullptr);
  }
  return pipeline;
}

const SpectralPipeline& SplitStep::run_substep(const Steps& next, Index place,
                                               const FieldSet& work) {
  const Index substep = next.number * substeps() + place;
  const Bindings bound = bindings(next, work);
  const bool was_open = std::exchange(is_open_, true);
  if (!integrating_middles_.empty()) {
    return run_integrating(
        was_open ? integrating_middles_[substep % integrating_middles_.size()] : opening(next),
        next, place, psi_, bound);
  }
  PipelineCycle& middles = middles_.value();
  return was_open ? middles.run(substep, bound)
                  : opening(next).run(bound, &middles.pipeline(substep + 1));
}

Index SplitStep::take_some(const Steps& next, Index most, const FieldSet& work) {
  if (hamiltonian_.model.cutoff) {
    enforce_cutoff(next, work);
    most = std::min(most, kStepsPerProjection - next.number % kStepsPerProjection);
  }
  if (is_open_ && middles_.value().repeats()) {
    middles_->repeat(bindings(next, work), most);
    return most;
  }
  if (is_open_ && whole_step_) {
    whole_step_->repeat(bindings(next, work), most);
    return most;
  }
  for (Index place = 0; place < substeps(); ++place) {
    const SpectralPipeline& pipeline = run_substep(next, place, work);
    if (norm_controller_) norm_controller_->update_mu(pipeline.results(), next);
  }
  return 1;
}

void SplitStep::take(const Steps& steps, Index count) {
  if (steps.dt() != dt_) continuation_.reset();
  set_dt(steps.dt());
  if (norm_controller_ && !is_open_) {
    const ByMember<DiagnosticsRow> rows =
        diagnostics_.value().measure_members({psi_}, steps.clock());
    norm_controller_->start(for_members(
        std::ssize(rows), [&](Index member) { return rows[member].at("chemical_potential"); }));
  }
  std::vector<Field> work = domain_.make_fields(hamiltonian_.long_range.work_fields(), kComplex);
  const FieldSet long_range_work = pointers(work);
  for (Index taken = 0; taken < count;)
    taken += take_some(steps.after(taken), count - taken, long_range_work);
  middles_.value().flush();
  if (continuation_) domain_.backend().synchronize();  // before its kernels go
  continuation_.reset();
}

void SplitStep::close(const Steps& next) {
  if (std::exchange(is_open_, false)) close_into(next, psi_);
  if (restores_norm_ && control_->finished()) restore_norm();
}

StepLimit SplitStep::limit(const Steps& next, double wanted) {
  if (next.number == 0 && !stage_.is_adaptive() && !is_open_) {
    for (std::size_t member = 0; const DiagnosticsRow& row : present_rows()) {
      if (row.at("norm") > 0)
        first_kinetic_energies_[member] = row.at("energy_kinetic") / row.at("norm");
      ++member;
    }
  }
  StepLimit found = limit_.measure(state_at_points().fields, next, wanted);
  if (!restores_norm_ || (hamiltonian_.model.cutoff && is_open_)) return found;
  restore_norm();
  found.horizon = std::min(found.horizon, kStepsPerRestoring * std::min(wanted, found.advised));
  return found;
}

// Within the kinetic limit, a step is short beside all that the grid resolves, so only a long run's
// errors add up; and the closing for an estimate is free of error only if N is a pure phase. Noise,
// a projector and the control of the norm make two half steps differ from a whole one for reasons
// of their own, and so does the order of the axes under rotation.
bool SplitStep::needs_error_estimate(const Steps& next) const {
  constexpr Index kLongRun = 1024;
  constexpr double kFrequencyPerEnergy = 4;  // as for a harmonic trap's ground state
  constexpr double kVisibleLag = 0.01;
  const Model& model = hamiltonian_.model;
  if (model.cutoff || model.holds_norm || (!real(model.rotation).is(0) && order() == 2))
    return false;
  if (limit_.is_beyond_kinetic_limit(next.dt())) return true;
  // An oscillation that turns by this angle in a step falls behind by its cube over 24.
  const double angle =
      kFrequencyPerEnergy * largest_of(first_kinetic_energies_) * next.dt() / model.hbar;
  return next.number >= kLongRun && local_propagator_.is_pure_phase() &&
         static_cast<double>(next.number) * std::pow(angle, 3) / 24 > kVisibleLag;
}

// In single precision, the rounded constants of the transforms move the norm the same way at every
// step. A factor too close to 1 would itself be rounded away.
void SplitStep::restore_norm() {
  constexpr double kLeastCorrection = 1e-6;
  for (Field* field : psi_) domain_.ensure_layout(*field, Layout::kPrimary);  // for the sums' order
  const ByMember<std::vector<double>> norms = normalizer_.value().norms_of_members(psi_);
  bool corrects = false;
  const auto factors = for_members(domain_.members(), [&](Index member) {
    const double norm = std::accumulate(norms[member].begin(), norms[member].end(), 0.0);
    double& kept = kept_norms_[member];
    if (kept == 0) kept = norm;
    const bool has_moved = std::fabs(kept / norm - 1) > kLeastCorrection;
    corrects |= has_moved;
    return std::vector(psi_.size(), has_moved ? std::sqrt(kept / norm) : 1);
  });
  if (corrects) normalizer_->scale(psi_, factors);
}

// Projects psi and checks for aliasing now and then. The schedule follows the step's number alone,
// so that neither output nor a restart moves it.
void SplitStep::enforce_cutoff(const Steps& next, const FieldSet& work) {
  constexpr Index kStepsPerCheck = 2 * kStepsPerProjection;
  if (next.number % kStepsPerProjection != 0) return;
  if (std::exchange(is_open_, false)) {
    middles_.value().flush();
    const Results powers = run_closing(next, psi_, work).results();
    for (Index member = 0; member < powers.members; ++member) {
      const MemberResults own = powers.of(member);
      const double lost =
          own[KineticPropagator::kPowerBeyondCutoff] / own[KineticPropagator::kPower];
      require_small_loss(hamiltonian_.model, lost, next.number / kStepsPerProjection, next);
      kept_norms_[member] *= 1 - lost;
    }
    if (restores_norm_ && next.number % kStepsPerRestoring == 0) restore_norm();
  }
  if (next.number % kStepsPerCheck == 0) aliasing_.run(psi_, next.clock().time);
}

const SpectralPipeline& SplitStep::run_closing(const Steps& next, const FieldSet& closed,
                                               const FieldSet& work) {
  set_dt(next.dt());
  SpectralPipeline& closing = closings_[next.number % closings_.size()];
  const Bindings bound = bindings(next, work, closed);
  return integrating_middles_.empty() ? closing.run(bound)
                                      : run_integrating(closing, next, 0, closed, bound);
}

void SplitStep::close_into(const Steps& next, const FieldSet& closed) {
  std::vector<Field> work = domain_.make_fields(hamiltonian_.long_range.work_fields(), kComplex);
  const SpectralPipeline& closing = run_closing(next, closed, pointers(work));
  if (norm_controller_)
    normalizer_.value().scale(closed, norm_controller_->scales(closing.results()));
}

State SplitStep::state() {
  if (!is_open_) return {psi_};
  State state{{}, domain_.make_fields(hamiltonian_.components(), kComplex)};
  state.fields = pointers(state.copies);
  close_into(control_->next(), state.fields);
  return state;
}

RestartState SplitStep::restart_state() {
  RestartState state = restart_state_of("psi", psi_);
  state.numbers["is_open"] = &is_open_;
  state.add(control_->restart_state()).add(limit_.restart_state());
  RestartState own;
  for (Index member = 0; member < domain_.members(); ++member) {
    own.add_member({{"first_kinetic_energy", &first_kinetic_energies_[member]}});
    if (restores_norm_) own.add_member({{"kept_norm", &kept_norms_[member]}});
  }
  state.add(own.made_optional());
  return norm_controller_ ? state.add(norm_controller_->restart_state()) : state;
}

}  // namespace quench::gpe
