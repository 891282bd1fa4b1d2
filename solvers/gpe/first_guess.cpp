#include "solvers/gpe/first_guess.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "solvers/gpe/diagnostics.hpp"

namespace quench::gpe {

using formula::Expr;
using formula::Op;
using formula::Value;

namespace {

// Vanishes at walls, and has a faint bump away from the middle of the box.
Expr box_profile(const Hamiltonian& hamiltonian) {
  constexpr std::array kBumpOffsets{0.07, 0.11, 0.05};
  constexpr double kBumpHeight = 0.1;
  Expr walls = 1;
  Expr bump = kBumpHeight;
  for (const int axis : hamiltonian.axes()) {
    const Expr across = (Expr::index(axis) + 0.5) / hamiltonian.points(axis);
    if (hamiltonian.basis(axis) == Basis::kSine) walls = walls * Expr::apply(Op::kSinPi, across);
    bump = bump * square(Expr::apply(Op::kSinPi, across - kBumpOffsets[axis]));
  }
  return walls * (1 + bump);
}

// The member of exp(-(V - min V) / depth) with the least energy. Attraction is left out of that
// energy, so that the choice does not favour a collapse.
void set_best_envelope(Domain& domain, const Hamiltonian& hamiltonian, const Clock& clock,
                       Field& psi) {
  constexpr int kMostHalvings = 60;
  const Expr potential = frozen(hamiltonian.potential(), clock);
  PointwiseSpec extremes = domain.pointwise();
  extremes.reductions = {{Fold::kMin, potential}, {Fold::kMax, potential}};
  Pass measure_range(domain, extremes);
  PointwiseSpec family = domain.pointwise();
  family.outputs = {
      {0, box_profile(hamiltonian) *
              Expr::apply(Op::kExp, (Expr::scalar(0) - potential) / Expr::scalar(1))}};
  Pass set_envelope(domain, family);
  Diagnostics diagnostics(domain, hamiltonian);

  const std::vector<double> range = measure_range.run({}).totals();
  const double shallowest = hamiltonian.lowest_kinetic_energy();
  double depth = std::clamp(range[1] - range[0], shallowest, std::ldexp(shallowest, kMostHalvings));
  double best_depth = depth;
  double best_energy = std::numeric_limits<double>::infinity();
  for (; depth >= shallowest; depth /= 2) {
    set_envelope.run({&psi}, std::array{range[0], depth});
    const Row row = diagnostics.measure({{&psi}}, clock);
    const double repulsion =
        std::max(row.at("energy_interaction"), 0.0) * hamiltonian.model().norm / row.at("norm");
    const double energy =
        (row.at("energy_kinetic") + row.at("energy_potential") + repulsion) / row.at("norm") -
        range[0];
    if (energy > 2 * best_energy) break;
    // By a margin, so that rounding, which differs between devices, does not pick among equals.
    if (energy < 0.999 * best_energy) {
      best_energy = energy;
      best_depth = depth;
    }
  }
  set_envelope.run({&psi}, std::array{range[0], best_depth});
}

// A sunflower of about half the vortices that rigid rotation of the cloud would take.
void imprint_vortices(Domain& domain, double mass, double rotation, Field& psi) {
  constexpr double kMostVortices = 1000;
  constexpr double kGoldenAngle = 2 * std::numbers::pi / (std::numbers::phi * std::numbers::phi);
  const Expr x = Expr::coordinate(0);
  const Expr y = Expr::coordinate(1);
  const Expr n = abs_squared(domain.field(0));
  PointwiseSpec moments = domain.pointwise();
  moments.reductions = sums({n, x * n, y * n, (x * x + y * y) * n});
  Pass measure_moments(domain, moments);

  const Value offset(x - Expr::scalar(0), (y - Expr::scalar(1)) * std::copysign(1.0, rotation));
  PointwiseSpec vortex = domain.pointwise();
  vortex.outputs = {
      {0, domain.field(0) * offset / sqrt(Value(abs_squared(offset) + Expr::scalar(2)))}};
  Pass add_vortex(domain, vortex);

  const std::vector<double> total = measure_moments.run({&psi}).totals();
  const double mean_x = total[1] / total[0];
  const double mean_y = total[2] / total[0];
  const double radius2 = 3 * (total[3] / total[0] - mean_x * mean_x - mean_y * mean_y);
  const int count =
      static_cast<int>(std::min(mass * std::fabs(rotation) * radius2 / 2, kMostVortices));
  for (int i = 0; i < count; ++i) {
    const double distance = 0.7 * std::sqrt(radius2 * (i + 0.5) / count);
    const double core2 = radius2 / (32.0 * count);
    add_vortex.run({&psi}, std::array{mean_x + distance * std::cos(i * kGoldenAngle + 1),
                                      mean_y + distance * std::sin(i * kGoldenAngle + 1), core2});
  }
}

}  // namespace

void make_first_guess(Domain& domain, const Hamiltonian& hamiltonian, const Clock& clock,
                      Field& psi) {
  set_best_envelope(domain, hamiltonian, clock, psi);
  if (const double rotation = frozen(hamiltonian.rotation(), clock).constant(); rotation != 0) {
    imprint_vortices(domain, hamiltonian.model().mass, rotation, psi);
  }
}

}  // namespace quench::gpe
