#include "solvers/gpe/first_guess.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "solvers/gpe/diagnostics.hpp"
#include "solvers/gpe/norms.hpp"

namespace quench::gpe {

using formula::Expr;
using formula::Op;
using formula::Value;

namespace {

// Vanishes at walls, and has a faint bump away from the middle of the box. Each component has the
// bump elsewhere, and a phase of its own.
Value box_profile(const Kinetic& kinetic, int component) {
  constexpr std::array kBumpOffsets{0.07, 0.11, 0.05};
  constexpr double kBumpHeight = 0.1;
  Expr walls = 1;
  Expr bump = kBumpHeight;
  for (const int axis : kinetic.axes()) {
    const Expr across = (Expr::index(axis) + 0.5) / kinetic.points(axis);
    if (kinetic.basis(axis) == Basis::kSine) walls = walls * Expr::apply(Op::kSinPi, across);
    bump =
        bump * square(Expr::apply(Op::kSinPi, across - kBumpOffsets[axis] * (1 - 3 * component)));
  }
  return formula::unit_phase(0.3 * component * component) * (walls * (1 + bump));
}

// An extra energy may bind a droplet where there is no trap. This stands in for one, with clouds
// from the size of the box down.
Expr stand_in_trap(const Grid& grid, double lowest_energy) {
  constexpr double kSteepness = 1 << 14;
  Expr trap = 0;
  double longest = 0;
  for (int axis = 0; axis < grid.dimensions; ++axis) {
    trap = trap + square(Expr::coordinate(axis) - (grid.lower[axis] + grid.upper[axis]) / 2);
    longest = std::max(longest, grid.length(axis));
  }
  return trap * (kSteepness * lowest_energy / (longest * longest));
}

// Sets the components to exp(-(V - min V) / depth), at the norms that are held.
class Envelopes {
 public:
  Envelopes(Domain& domain, const Hamiltonian& hamiltonian, std::span<Field* const> psi)
      : norms_(hamiltonian.model.norms), psi_(psi), scaler_(domain) {
    const Model& model = hamiltonian.model;
    PointwiseSpec extremes = domain.pointwise();
    PointwiseSpec family = domain.pointwise();
    for (int a = 0; a < model.components(); ++a) {
      Expr trap = real(model.potential[a]);
      if (trap.is_constant() && !model.extra_energy.value.is(0))
        trap = stand_in_trap(domain.grid(), hamiltonian.kinetic.lowest_energy());
      extremes.reductions.insert(extremes.reductions.end(),
                                 {{Fold::kMin, trap}, {Fold::kMax, trap}});
      const Expr exponent = (Expr::scalar(1 + a) - trap) / Expr::scalar(0);
      family.outputs.push_back(
          {a, box_profile(hamiltonian.kinetic, a) * Expr::apply(Op::kExp, exponent)});
    }
    Pass measuring(domain, extremes);
    setting_.emplace(domain, family);
    const std::vector<double> range = measuring.run({}).totals();
    for (std::size_t i = 0; i < range.size(); i += 2) {
      scalars_.push_back(range[i]);
      deepest_ = std::max(deepest_, range[i + 1] - range[i]);
    }
  }

  [[nodiscard]] double deepest() const { return deepest_; }

  void set(double depth) {
    scalars_.front() = depth;
    setting_.value().run(psi_, scalars_);
    scaler_.scale(psi_, scales_to(norms_, scaler_.norms(psi_)));
  }

 private:
  const Norms& norms_;
  std::span<Field* const> psi_;
  Scaler scaler_;
  std::optional<Pass> setting_;
  std::vector<double> scalars_{0};  // the depth, then each trap's bottom
  double deepest_ = 0;
};

// The envelope with the least energy. Attraction is left out of that, so that the choice does not
// favour a collapse, unless an extra energy may stop one.
void set_best_envelope(Domain& domain, Hamiltonian& hamiltonian, std::span<Field* const> psi) {
  constexpr int kMostHalvings = 60;
  const bool may_bind = !hamiltonian.model.extra_energy.value.is(0);
  Diagnostics diagnostics(domain, hamiltonian);
  Envelopes envelopes(domain, hamiltonian, psi);
  hamiltonian.fill(domain);

  const double shallowest = hamiltonian.kinetic.lowest_energy();
  double depth = std::clamp(envelopes.deepest(), shallowest, std::ldexp(shallowest, kMostHalvings));
  double best_depth = depth;
  double best_energy = std::numeric_limits<double>::infinity();
  for (; depth >= shallowest; depth /= 2) {
    envelopes.set(depth);
    const Row row = diagnostics.measure({{psi.begin(), psi.end()}}, {});
    const double interaction = row.at("energy_interaction") + row.at("energy_dipolar");
    const double kinetic = row.at("energy_kinetic");
    const double energy = kinetic + row.at("energy_potential") +
                          (may_bind ? interaction : std::max(interaction, 0.0));
    const bool is_spike = interaction < 0 && row.at("spectral_tail") > kResolvedTail;
    // By a margin, so that rounding, which differs between devices, does not pick among equals.
    if (energy < best_energy - 1e-3 * (kinetic + std::fabs(interaction)) &&
        !(may_bind && is_spike)) {
      best_energy = energy;
      best_depth = depth;
    } else if (!may_bind && energy - best_energy > kinetic / 2) {
      break;
    }
  }
  envelopes.set(best_depth);
}

// A sunflower of about half the vortices that rigid rotation of the cloud would take.
// `rotation` is the mass times the angular velocity, over hbar.
void imprint_vortices(Domain& domain, double rotation, Field& psi) {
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
  if (total[0] == 0) return;
  const double mean_x = total[1] / total[0];
  const double mean_y = total[2] / total[0];
  const double radius2 = 3 * (total[3] / total[0] - mean_x * mean_x - mean_y * mean_y);
  const int count = static_cast<int>(std::min(std::fabs(rotation) * radius2 / 2, kMostVortices));
  for (int i = 0; i < count; ++i) {
    const double distance = 0.7 * std::sqrt(radius2 * (i + 0.5) / count);
    const double core2 = radius2 / (32.0 * count);
    add_vortex.run({&psi}, std::array{mean_x + distance * std::cos(i * kGoldenAngle + 1),
                                      mean_y + distance * std::sin(i * kGoldenAngle + 1), core2});
  }
}

}  // namespace

void make_first_guess(Domain& domain, const Stage& stage, const Model& model,
                      std::span<Field* const> psi) {
  Hamiltonian hamiltonian(stage, model, domain.split(), domain.precision());
  set_best_envelope(domain, hamiltonian, psi);
  const double rotation = real(hamiltonian.model.rotation).constant();
  for (int a = 0; a < model.components() && rotation != 0; ++a)
    imprint_vortices(domain, model.mass[a] * rotation / model.hbar, *psi[a]);
}

}  // namespace quench::gpe
