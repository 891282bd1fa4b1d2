#include "solvers/gpe/evolution/local_propagator.hpp"

#include <algorithm>
#include <numbers>

#include "solvers/gpe/core/arguments.hpp"

namespace quench::gpe {

namespace {

// A square root that is never 0, so that it can divide.
Expr angle_from_square(const Expr& square) { return Expr::apply(Op::kSqrt, square + 1e-30); }

// exp(x) to first order, and never negative.
Expr rough_exp(const Expr& x) { return square(square(max(1 + x / 4, 0))); }

}  // namespace

LocalPropagator::LocalPropagator(const Hamiltonian& hamiltonian)
    : hamiltonian_(hamiltonian),
      local_(hamiltonian.local),
      damping_(real(hamiltonian.model.damping)),
      hbar_(hamiltonian.model.hbar) {
  for (int a = 0; a < hamiltonian.components(); ++a) {
    for (int b = a + 1; b < hamiltonian.components(); ++b) {
      if (!local_.coupling(a, b).is(0)) pairs_.emplace_back(a, b);
    }
  }
}

bool LocalPropagator::is_unitary() const {
  return damping_.is(0) && !hamiltonian_.model.has_loss();
}

// Two levels rotate under their detuning and their coupling at once, which is exact.
Expr LocalPropagator::detuning() const {
  if (hamiltonian_.components() != 2 || pairs_.empty()) return 0;
  return (local_.coupling(0, 0).re - local_.coupling(1, 1).re) / 2;
}

// exp(-i (1 - i damping) (energy - mu) t / hbar - loss t / 2), at the midpoint densities.
Values LocalPropagator::diagonal(const Values& psi, const TimeSpan& span, const PerComponent& mu,
                                 double share) const {
  // The densities stay variables for now, because an integral over time would otherwise shift the
  // clock in the midpoint densities as well.
  PerComponent n;
  for (int a = 0; a < std::ssize(psi); ++a) n.push_back(variable(a, kDensity));
  PerComponent half_turns;
  PerComponent growth;
  for (int a = 0; a < std::ssize(psi); ++a) {
    const Expr energy = local_.mean_field(a, n) +
                        (local_.coupling(a, a).re - (a == 0 ? 1 : -1) * detuning() - mu[a]);
    half_turns.push_back(span.integral(energy, -share / (hbar_ * std::numbers::pi)));
    growth.push_back(span.integral(damping_ * energy, -share / hbar_) +
                     span.integral(local_.loss(a, n), -share / 2));
  }

  // Second order needs only a rough midpoint. For the fourth, each Picard iteration gains an order
  // towards the implicit midpoint rule, which is symmetric in time.
  const bool is_fourth = hamiltonian_.model.method == Method::kSplitStep4;
  const PerComponent start = densities(psi);
  PerComponent middle = start;
  for (int iteration = 0; iteration < (is_fourth ? 3 : 1); ++iteration) {
    const PerComponent guess = middle;
    for (int a = 0; a < std::ssize(psi); ++a) {
      const Expr exponent = at_densities(growth[a], guess);
      middle[a] = start[a] * (is_fourth ? Expr::apply(Op::kExp, exponent) : rough_exp(exponent));
    }
  }
  Values factors;
  for (int a = 0; a < std::ssize(psi); ++a) {
    factors.push_back(unit_phase(at_densities(half_turns[a], middle)) *
                      Expr::apply(Op::kExp, at_densities(growth[a], middle)));
  }
  return factors;
}

LocalPropagator::Rotation LocalPropagator::rotation(const Expr& angle, const TimeSpan& span) const {
  const Value wave = unit_phase(angle * std::numbers::inv_pi);
  const Expr decay = span.mean(damping_) * angle;
  const Expr cosh = Expr::apply(Op::kCosh, decay);
  const Expr sinh = Expr::apply(Op::kSinh, decay);
  return {{wave.re * cosh, wave.im * sinh}, {-(wave.re * sinh), -(wave.im * cosh)}};
}

// The Rabi rotation of a pair, exp(-i M) = cos|M| - i sin|M| M / |M|, since M^2 is a multiple of 1.
Values LocalPropagator::coupled(Values psi, std::pair<int, int> pair, const TimeSpan& span,
                                double share) const {
  const auto [a, b] = pair;
  const auto integral = [&](const Expr& energy) { return span.integral(energy, share / hbar_); };
  const Value across = local_.coupling(a, b).each_part(integral);
  const Expr along = integral(detuning());
  const Expr angle = angle_from_square(abs_squared(across) + square(along));
  const auto [even, odd] = rotation(angle, span);
  const Value slope = odd * (1 / angle);
  const Value first = psi[a];
  psi[a] = (even + slope * along) * first + slope * across * psi[b];
  psi[b] = (even - slope * along) * psi[b] + slope * conj(across) * first;
  return psi;
}

// The spinor rotates about its own spin, by Rodrigues' formula, since M^3 is a multiple of M.
Values LocalPropagator::exchanged(const Values& psi, const TimeSpan& span) const {
  const auto rotated_about = [&](const Spin& spin, double share) {
    const Spin axis = spin.scaled(span.integral(local_.spin_exchange(), share / hbar_));
    const Expr angle = angle_from_square(axis.length_squared());
    const Expr inverse = 1 / angle;
    const auto [even, odd] = rotation(angle, span);
    const Values once = axis.times(psi);
    const Values twice = axis.times(once);
    Values result;
    for (std::size_t a = 0; a < psi.size(); ++a) {
      result.push_back(psi[a] + odd * inverse * once[a] +
                       (even - 1.0) * square(inverse) * twice[a]);
    }
    return result;
  };
  return rotated_about(Spin::of(damping_.is(0) ? psi : rotated_about(Spin::of(psi), 0.5)), 1);
}

void LocalPropagator::append(SpectralPipeline& pipeline, const TimeSpan& span,
                             const PerComponent& mu) const {
  if (span.pieces.empty()) return;
  const Values psi = pipeline.carried();
  const bool exchanges = !local_.spin_exchange().is(0);
  // Term 0 is the diagonal, and term i + 1 is pair i. The last term acts once, in the middle, and
  // the others act for half the span on either side of it.
  const int last = static_cast<int>(pairs_.size()) + (exchanges ? 1 : 0);
  for (int i = -last; i <= last; ++i) {
    const int term = last - std::abs(i);
    const double share = i == 0 ? 1 : 0.5;
    if (term == 0) {
      pipeline.multiply(diagonal(psi, span, mu, share));
    } else if (i == 0 && exchanges) {
      pipeline.assign(exchanged(psi, span));
    } else {
      pipeline.assign(coupled(psi, pairs_[term - 1], span, share));
    }
  }
}

std::function<Values(const Expr&)> LocalPropagator::prepare_long_range(
    SpectralPipeline& pipeline, int axis, const SpectralPipeline::Storage& storage,
    const TimeSpan& span) const {
  const LongRange& long_range = hamiltonian_.long_range;
  const auto over_span = [&](const Expr& energy) { return span.integral(energy, 1 / hbar_); };
  const Expr damping = span.mean(damping_);
  pipeline.store();
  LongRange::Potentials angles =
      long_range.convolve(pipeline, axis, densities(pipeline.carried()), over_span);
  const Values stored = SpectralPipeline::values_of(storage);
  if (!damping.is(0)) {
    PerComponent middle = densities(stored);
    for (int a = 0; a < std::ssize(middle); ++a)
      middle[a] = middle[a] * Expr::apply(Op::kExp, -damping * angles.of(a));
    angles = long_range.convolve(pipeline, axis, middle, over_span);
  }
  return [=](const Expr& share) {
    Values psi = stored;
    for (int a = 0; a < std::ssize(psi); ++a) {
      psi[a] = psi[a] * (unit_phase(-share / std::numbers::pi * angles.of(a)) *
                         Expr::apply(Op::kExp, -share * damping * angles.of(a)));
    }
    return psi;
  };
}

}  // namespace quench::gpe
