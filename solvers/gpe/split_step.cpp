#include "solvers/gpe/split_step.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "solvers/base/errors.hpp"
#include "solvers/gpe/slots.hpp"
#include "solvers/gpe/spectral_kinetic.hpp"

namespace quench::gpe {

using formula::Value;

namespace {

enum StepSet : std::uint8_t { kOpen, kClosed };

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
std::vector<double> SplitStep::substep_lengths(const Model& model, double dt) {
  if (model.method == Method::kSplitStep) return {dt};
  const double outer = 1 / (4 - std::cbrt(4.0));
  const int parts = real(model.rotation).is(0) ? 1 : 2;
  std::vector<double> lengths;
  for (const double share : {outer, outer, 1 - 4 * outer, outer, outer})
    lengths.insert(lengths.end(), parts, share * dt / parts);
  return lengths;
}

SplitStep::KineticPropagators SplitStep::plan(Hamiltonian& hamiltonian, const Stage& stage) {
  KineticPropagators flows;
  if (stage.steps == 0) return flows;
  for (const double length : substep_lengths(hamiltonian.model, stage.dt()))
    flows.try_emplace(length, hamiltonian, stage.grid, length);
  return flows;
}

SplitStep::SplitStep(Domain& domain, const Stage& stage, const Model& model,
                     std::vector<Field*> psi, const StartPoint& start_point)
    : domain_(domain),
      stage_(stage),
      psi_(std::move(psi)),
      hamiltonian_(stage, model, domain.split(), domain.precision()),
      lengths_(substep_lengths(model, stage.dt())),
      kinetic_propagators_(plan(hamiltonian_, stage)),
      local_propagator_(hamiltonian_),
      diagnostics_(domain, hamiltonian_,
                   std::make_unique<SpectralKineticDiagnostics>(domain, hamiltonian_)),
      aliasing_(domain, stage, hamiltonian_.model),
      step_(start_point.step) {
  std::optional<SpectralPipeline> projection;
  if (stage.steps > 0) {
    if (model.holds_norm) {
      norm_controller_.emplace(hamiltonian_, stage, KineticPropagator::kStepScalar + 1);
      normalizer_.emplace(domain);
    }
    const KineticPropagator& flow = kinetic_propagators_.begin()->second;
    const Index period = std::lcm(substeps(), flow.alternates() ? 2 : 1);
    opening_ = prepare(step_ * substeps(), SubstepKind::kOpening);
    std::vector<SpectralPipeline> turns;
    for (Index substep = 0; substep < period; ++substep) {
      turns.push_back(prepare(substep, SubstepKind::kTurn));
      if (substep % substeps() == 0) closings_.push_back(prepare(substep, SubstepKind::kClosing));
    }
    turns_.emplace(domain, std::move(turns));
    if (model.cutoff && step_ == 0 && start_point.saved == nullptr) {
      flow.project(projection.emplace(domain, nullptr).load(slots(kOpen, model.components())));
      projection->store().end();
    }
  }
  hamiltonian_.fill(domain);
  if (projection) projection->run(psi_, {});
  if (start_point.saved != nullptr && stage.steps > 0)
    restore(domain, *start_point.saved, restart_state());
}

SpectralPipeline SplitStep::prepare(Index substep, SubstepKind kind) const {
  const Index place = substep % substeps();
  const double earlier = lengths_[(place + substeps() - 1) % substeps()];
  const double later = lengths_[place];
  const double time = std::accumulate(lengths_.begin(), lengths_.begin() + place, 0.0);
  const KineticPropagator& ending = kinetic_propagators_.at(earlier);
  const bool backwards = ending.alternates() && substep % 2 == 1;
  const int axis = ending.first_axis(backwards);
  const std::vector<int> storage =
      slots(kind == SubstepKind::kClosing ? kClosed : kOpen, hamiltonian_.components());

  SpectralPipeline pipeline(domain_, &hamiltonian_.cache, axis);
  pipeline.carry(loads(domain_.field_type(), kOpen, hamiltonian_.components()), storage);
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
    kinetic_propagators_.at(later).start(pipeline, {time + later / 2, backwards, 0});
  } else {
    if (hamiltonian_.model.cutoff) ending.project(pipeline);
    if (norm_controller_) pipeline.reduce(norm_controller_->sums(pipeline.carried()));
  }
  pipeline.store().end();
  return pipeline;
}

// An inexact flow over both halves would spoil the cancellation that gives the fourth order.
bool SplitStep::merges_halves() const {
  const Model& model = hamiltonian_.model;
  return local_propagator_.is_pure_phase() ||
         (model.method == Method::kSplitStep && !model.dipolar && !norm_controller_);
}

LocalPropagator::Rates SplitStep::mu(bool after_turn) const {
  if (norm_controller_) return norm_controller_->mu(after_turn);
  LocalPropagator::Rates given;
  for (const Formula& formula : hamiltonian_.model.chemical_potential)
    given.push_back(real(formula));
  return given;
}

// The dipoles go between the halves of the rest. They keep the density, so their own halves merge.
void SplitStep::append_local(SpectralPipeline& pipeline, int axis, const std::vector<int>& storage,
                             const TimeSpan& before, const TimeSpan& after) const {
  const Model& model = hamiltonian_.model;
  const TimeSpan both = before.joined(after);
  const bool merges = merges_halves();
  if (!merges) local_propagator_.append(pipeline, before, mu(false));

  const bool measures = norm_controller_ && !after.pieces.empty();
  if (model.dipolar) {
    const auto factor = local_propagator_.prepare_dipoles(pipeline, axis, storage, both);
    const auto times = [&](double share) {
      Values psi = pipeline.fields(storage);
      for (Value& value : psi) value = value * factor(share);
      return psi;
    };
    if (measures)
      pipeline.reduce(norm_controller_->sums(times(before.duration() / both.duration())));
    pipeline.carry(times(1), storage);
  } else if (measures) {
    pipeline.reduce(norm_controller_->sums(pipeline.carried()));
  }
  local_propagator_.append(pipeline, merges ? both : after, mu(true));
}

std::span<const double> SplitStep::scalars() {
  const Clock clock = stage_.clock_at(position());
  scalars_.assign({clock[kTime], clock[kStageTime], position()});
  if (norm_controller_) norm_controller_->append_scalars(scalars_);
  return scalars_;
}

void SplitStep::advance(Index steps) {
  const Index last = std::min(step_ + steps, stage_.steps);
  if (step_ == last) return;
  if (norm_controller_ && !is_open_)
    norm_controller_->start(diagnose({psi_}).at("chemical_potential"));
  std::vector<Field> work = domain_.make_fields(hamiltonian_.work_fields());
  const std::vector<Field*> fields = in_slots({psi_}, pointers(work));
  PipelineCycle& turns = turns_.value();
  for (; step_ < last; ++step_) {
    if (hamiltonian_.model.cutoff) enforce_cutoff(pointers(work));
    for (Index substep = step_ * substeps(); substep < (step_ + 1) * substeps(); ++substep) {
      const bool opens = !std::exchange(is_open_, true);
      if (opens) opening_.value().run(fields, scalars(), &turns.pipeline(substep + 1));
      const SpectralPipeline& pipeline =
          opens ? opening_.value() : turns.run(substep, fields, scalars());
      if (norm_controller_) norm_controller_->update_mu(pipeline.results(), step_);
    }
  }
  turns.flush();
  work.clear();
  if (!finished()) return;
  close_into(psi_);
  is_open_ = false;
}

// The schedule follows the step's number alone, so that neither output nor a restart moves it.
void SplitStep::enforce_cutoff(const std::vector<Field*>& work) {
  // Each projection loses O(dt^4) of the norm and costs about a step. Between two, what lies beyond
  // the cutoff can grow by exp(g n dt) a step.
  constexpr Index kStepsPerProjection = 16;
  constexpr Index kStepsPerCheck = 2 * kStepsPerProjection;
  if (step_ % kStepsPerProjection != 0) return;
  const double time = stage_.clock_at(position())[kTime];
  if (std::exchange(is_open_, false)) {
    turns_.value().flush();
    const std::vector<double> powers = run_closing(psi_, work).results();
    require_small_loss(stage_, hamiltonian_.model, powers[0] / powers[1],
                       step_ / kStepsPerProjection, time);
  }
  if (step_ % kStepsPerCheck == 0) aliasing_.run(psi_, time);
}

const SpectralPipeline& SplitStep::run_closing(const std::vector<Field*>& closed,
                                               const std::vector<Field*>& work) {
  SpectralPipeline& closing = closings_[step_ % closings_.size()];
  closing.run(in_slots({psi_, closed}, work), scalars());
  return closing;
}

void SplitStep::close_into(const std::vector<Field*>& closed) {
  std::vector<Field> work = domain_.make_fields(hamiltonian_.work_fields());
  const SpectralPipeline& closing = run_closing(closed, pointers(work));
  if (!norm_controller_) return;
  const std::vector<double> totals = closing.results();
  const int first = hamiltonian_.model.cutoff ? KineticPropagator::kSumsOfProjection : 0;
  normalizer_.value().scale(closed, norm_controller_->scales(std::span(totals).subspan(first)));
}

State SplitStep::state() {
  if (!is_open_) return {psi_};
  State state{{}, domain_.make_fields(hamiltonian_.components())};
  state.fields = pointers(state.copies);
  close_into(state.fields);
  return state;
}

DiagnosticsRow SplitStep::diagnose(State state) {
  return diagnostics_.measure(std::move(state), stage_.clock_at(position()));
}

Interpolation SplitStep::interpolation() {
  return cubic_interpolation(domain_, stage_.boundaries, hamiltonian_.components());
}

RestartState SplitStep::restart_state() {
  RestartState memory = restart_state_of("psi", psi_);
  memory.numbers["is_open"] = &is_open_;
  return norm_controller_ ? memory.add(norm_controller_->restart_state()) : memory;
}

}  // namespace quench::gpe
