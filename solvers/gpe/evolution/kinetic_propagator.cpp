#include "solvers/gpe/evolution/kinetic_propagator.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <ranges>

namespace quench::gpe {

using StepKind = SweepSpec::Step::Kind;

KineticPropagator::KineticPropagator(Hamiltonian& hamiltonian, Grid grid, Expr duration)
    : model_(hamiltonian.model),
      kinetic_(hamiltonian.swept_kinetic),
      grid_(std::move(grid)),
      precision_(hamiltonian.cache.precision()),
      duration_(std::move(duration)) {
  for (const int axis : kinetic_.axes()) {
    if (model_.cutoff && kinetic_.rotation_energy(axis).is(0)) continue;
    for (int a = 0; a < model_.components(); ++a) {
      const auto twin = std::ranges::find(model_.mass, model_.mass[a]) - model_.mass.begin();
      const Value factor = model_.cutoff ? evolution(kinetic_.rotation_energy(axis), 0.5)
                                         : evolution(kinetic_.dispersion(axis, a), 1);
      factor_remainders_[axis].push_back(
          twin < a ? factor_remainders_[axis][twin]
                   : hamiltonian.cache.cached(factor * (1 / kinetic_.points(axis)) - base(axis)));
    }
  }
}

// exp(-i (1 - i damping) energy share duration / hbar)
Value KineticPropagator::evolution(const Expr& energy, double share) const {
  const Expr time = share * duration_ / model_.hbar;
  return unit_phase(-time / std::numbers::pi * energy) *
         Expr::apply(Op::kExp, -time * real(model_.damping) * energy);
}

double KineticPropagator::base(int axis) const {
  const double scale = 1 / kinetic_.points(axis);
  const double rounded = static_cast<float>(scale);
  return precision_ == Precision::kSingle && rounded != scale ? rounded : 0;
}

bool KineticPropagator::alternates() const { return !model_.cutoff && kinetic_.axes().size() > 1; }

int KineticPropagator::first_axis(bool backwards) const {
  return backwards ? kinetic_.axes().back() : kinetic_.axes().front();
}

// 1 for the modes within the cutoff. A mode that lies on the sphere is within it, however the
// device rounds.
Expr KineticPropagator::within_cutoff() const {
  Expr k2 = 0;
  for (const int axis : kinetic_.axes()) k2 = k2 + kinetic_.wavenumber_squared(axis);
  return less(k2, std::pow(model_.cutoff.value(), 2) * (1 + 16 * epsilon(precision_)));
}

// Complex Gaussian noise of unit variance, by the Box-Muller transform. The counters of the draw
// hold the mode's indices and, above those, the digits of the step's number. Each stays below 2^24,
// so that a float holds it exactly.
Value KineticPropagator::noise(int component, int step) const {
  constexpr Index kWholeFloats = Index{1} << 24;
  Expr rest = kStep + step;
  std::array<Expr, kAxes> counters;
  for (int axis = 0; axis < kAxes; ++axis) {
    const auto digits = static_cast<double>(std::max(kWholeFloats / grid_.points[axis], Index{1}));
    counters[axis] =
        Expr::index(axis) + kinetic_.points(axis) * Expr::apply(Op::kMod, rest, digits);
    rest = Expr::apply(Op::kFloor, rest / digits);
  }
  const auto draw = [&](int part) {
    const auto of_part = [&](std::uint64_t key) {
      return point_math::scramble(key + 2ULL * component + part);
    };
    return Expr::draw(model_.noise_key.derived(of_part), counters);
  };
  return unit_phase(2 * draw(0)) * Expr::apply(Op::kSqrt, -Expr::apply(Op::kLog, draw(1)));
}

// The SPGPE's step for each mode: psi_k = exp(-i (1 - i damping) energy dt / hbar) psi_k + noise.
// Modes beyond the cutoff change sign, and are damped enough that a positive mu cannot make them
// grow.
Values KineticPropagator::filtered(int step) const {
  const double points = kinetic_.all_points();
  const Expr& damping = real(model_.damping);
  const Expr spread =
      Expr::apply(Op::kSqrt, max(damping * real(model_.temperature), 0) *
                                 (2 * duration_ / (model_.hbar * grid_.cell_volume() * points)));
  const Expr within = within_cutoff();
  Values values;
  for (int a = 0; a < model_.components(); ++a) {
    Expr energy = 0;
    for (const int axis : kinetic_.axes())
      energy = energy + kinetic_.energy(axis, a) + kinetic_.drift_energy(axis);
    const Expr decay = damping * (-duration_ / model_.hbar);
    const Expr half_survival = Expr::apply(Op::kExp, decay / 2 * energy);
    const Value phase =
        select(within, unit_phase(-duration_ / (model_.hbar * std::numbers::pi) * energy),
               -Expr::apply(Op::kExp, decay * abs(model_.chemical_potential[a].value)));
    const Value kick = (noise(a, step) * (spread * half_survival)).each_part([&](const Expr& part) {
      return where(within, part, 0);
    });
    values.push_back(Value::carried(a) * (phase * (square(half_survival) * (1 / points))) + kick);
  }
  return values;
}

// The factor of one axis, between its transforms.
std::vector<KineticPropagator::Move> KineticPropagator::along(int axis) const {
  if (factor_remainders_[axis].empty()) return {};
  Move factor{StepKind::kMultiply, axis, factor_remainders_[axis]};
  if (base(axis) != 0) {
    factor.kind = StepKind::kAssign;
    for (int a = 0; a < model_.components(); ++a)
      factor.values[a] =
          base(axis) * Value::carried(a) + factor_remainders_[axis][a] * Value::carried(a);
  }
  return {{StepKind::kForward, axis}, factor, {StepKind::kInverse, axis}};
}

// Transforms along every axis, sets the modes to `values`, and transforms back.
std::vector<KineticPropagator::Move> KineticPropagator::through_modes(Values values) const {
  std::vector<int> axes = kinetic_.axes();
  // The rotation's sweep along y can share the first transform and the last.
  if (!factor_remainders_[1].empty() && axes.size() > 1 && axes[1] == 1)
    std::swap(axes[0], axes[1]);
  std::vector<Move> all;
  all.reserve(2 * axes.size() + 1);
  for (const int axis : axes) all.push_back({StepKind::kForward, axis});
  all.push_back({StepKind::kAssign, axes.back(), std::move(values)});
  for (const int axis : std::views::reverse(axes)) all.push_back({StepKind::kInverse, axis});
  return all;
}

std::vector<KineticPropagator::Move> KineticPropagator::moves(const SubstepInfo& substep) const {
  std::vector<Move> all;
  const auto add = [&](const std::vector<Move>& more) {
    all.insert(all.end(), more.begin(), more.end());
  };
  std::vector<int> axes = kinetic_.axes();
  if (substep.backwards) std::ranges::reverse(axes);
  for (const int axis : axes) add(along(axis));
  if (model_.cutoff) {
    add(through_modes(filtered(substep.step)));
    for (const int axis : std::views::reverse(axes)) add(along(axis));
  }
  for (Move& move : all) {
    for (Value& value : move.values)
      value = value.each_part([&](const Expr& part) { return delayed(part, substep.middle); });
  }
  return all;
}

std::size_t KineticPropagator::last_sweep(std::span<const Move> moves) {
  std::size_t first = moves.size();
  while (first > 0 && moves[first - 1].axis == moves.back().axis) --first;
  return first;
}

void KineticPropagator::append(SpectralPipeline& pipeline, std::span<const Move> moves) const {
  for (const auto& [kind, axis, values] : moves) {
    if (kind == StepKind::kForward) pipeline.forward(axis, kinetic_.basis(axis));
    if (kind == StepKind::kInverse) pipeline.inverse(axis, kinetic_.basis(axis));
    if (kind == StepKind::kMultiply) pipeline.multiply(values);
    if (kind == StepKind::kAssign) pipeline.assign(values);
  }
}

void KineticPropagator::start(SpectralPipeline& pipeline, const SubstepInfo& substep) const {
  const std::vector<Move> all = moves(substep);
  append(pipeline, std::span(all).first(last_sweep(all)));
}

void KineticPropagator::finish(SpectralPipeline& pipeline, const SubstepInfo& substep) const {
  const std::vector<Move> all = moves(substep);
  append(pipeline, std::span(all).subspan(last_sweep(all)));
}

void KineticPropagator::project(SpectralPipeline& pipeline) const {
  Values kept = pipeline.carried();
  const Expr mask = within_cutoff() * (1 / kinetic_.all_points());
  for (Value& value : kept) value = value * mask;
  const std::vector<Move> all = through_modes(kept);
  const std::size_t forward_transforms = all.size() / 2;
  append(pipeline, std::span(all).first(forward_transforms));
  const Expr power = total_density(pipeline.carried());
  pipeline.reduce(
      {sum_of(kPowerBeyondCutoff, (1 - within_cutoff()) * power), sum_of(kPower, power)});
  append(pipeline, std::span(all).subspan(forward_transforms));
}

}  // namespace quench::gpe
