#include "solvers/gpe/initial_guess.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "solvers/gpe/arguments.hpp"
#include "solvers/gpe/diagnostics.hpp"
#include "solvers/gpe/norms.hpp"

namespace quench::gpe {

namespace {

// A factor that vanishes at walls, and has a faint bump away from the middle of the box. Each
// component has the bump elsewhere, and a phase of its own.
Value box_profile(const Kinetic& kinetic, int component, Expr bump) {
  constexpr std::array kBumpOffsets{0.07, 0.11, 0.05};
  Expr walls = 1;
  for (const int axis : kinetic.axes()) {
    const Expr across = (Expr::index(axis) + 0.5) / kinetic.points(axis);
    if (kinetic.basis(axis) == Basis::kSine) walls = walls * Expr::apply(Op::kSinPi, across);
    bump =
        bump * square(Expr::apply(Op::kSinPi, across - kBumpOffsets[axis] * (1 - 3 * component)));
  }
  return formula::unit_phase(0.3 * component * component) * (walls * (1 + bump));
}

// exp(-steepness (V - min V) - along s^2 - across r^2), where s and r are measured from the middle
// of the box, along the dipoles and across them.
struct Envelope {
  double steepness = 0;
  double along = 0;
  double across = 0;
  double bump = 0.1;
};

// Sets the components to an envelope, with the model's norms.
class EnvelopeSetter {
 public:
  EnvelopeSetter(Domain& domain, const Hamiltonian& hamiltonian, std::span<Field* const> psi)
      : norms_(hamiltonian.model.norms), psi_(psi), normalizer_(domain) {
    const Model& model = hamiltonian.model;
    const Grid& grid = domain.grid();
    Expr r2 = 0;
    Expr along = 0;
    for (int axis = 0; axis < grid.dimensions; ++axis) {
      const Expr offset = Expr::coordinate(axis) - (grid.lower[axis] + grid.upper[axis]) / 2;
      r2 = r2 + square(offset);
      if (model.dipolar) along = along + offset * real(model.dipolar->direction[axis]);
    }
    const Expr gaussian = kAlong * square(along) + kAcross * (r2 - square(along));
    constexpr ResultName kLowest{"lowest"};
    constexpr ResultName kHighest{"highest"};
    KernelSpec extremes{"trap_range"};
    KernelSpec family{"initial_guess"};
    for (int a = 0; a < model.components(); ++a) {
      const Expr& trap = real(model.potential[a]);
      extremes.reductions.insert(extremes.reductions.end(),
                                 {min_of(kLowest[a], trap), max_of(kHighest[a], trap)});
      const Expr exponent = (kBottoms[a] - trap) * kSteepness - gaussian;
      family.outputs.push_back(
          {kPsi[a], box_profile(hamiltonian.kinetic, a, kBump) * Expr::apply(Op::kExp, exponent)});
    }
    GridKernel measuring(domain, extremes);
    setting_.emplace(domain, family);
    const Results range = measuring.run({}).results();
    for (int a = 0; a < model.components(); ++a) {
      bottoms_.push_back(range[kLowest[a]]);
      deepest_ = std::max(deepest_, range[kHighest[a]] - range[kLowest[a]]);
    }
  }

  [[nodiscard]] double deepest_trap() const { return deepest_; }

  void set(const Envelope& envelope) {
    setting_.value().run({{kPsi, psi_},
                          {kSteepness, envelope.steepness},
                          {kAlong, envelope.along},
                          {kAcross, envelope.across},
                          {kBump, envelope.bump},
                          {kBottoms, bottoms_}});
    normalizer_.scale(psi_, scales_to(norms_, normalizer_.norms(psi_)));
  }

 private:
  static constexpr ScalarArg kSteepness{"steepness"};
  static constexpr ScalarArg kAlong{"along"};
  static constexpr ScalarArg kAcross{"across"};
  static constexpr ScalarArg kBump{"bump"};
  static constexpr ScalarArg kBottoms{"bottom"};  // the least potential of each component

  const Norms& norms_;
  std::span<Field* const> psi_;
  Normalizer normalizer_;
  std::optional<GridKernel> setting_;
  std::vector<double> bottoms_;
  double deepest_ = 0;
};

// Gaussians from the size of the box down to a few cells, which dipoles stretch. A single component
// gets no bump, which would only leave it to creep across the grid.
std::vector<Envelope> droplets(const Grid& grid, const Model& model) {
  double longest = 0;
  double cell = std::numeric_limits<double>::infinity();
  for (int axis = 0; axis < grid.dimensions; ++axis) {
    longest = std::max(longest, grid.length(axis));
    cell = std::min(cell, grid.spacing(axis));
  }
  std::vector<Envelope> all;
  for (const double aspect : model.dipolar ? std::vector{1.0, 3.0, 9.0} : std::vector{1.0}) {
    for (int i = 0; longest / 2 > 2 * cell * aspect * std::exp2(i / 2.0); ++i) {
      const double along = 4 * std::exp2(i) / (longest * longest);
      all.push_back(
          {0, along, along * aspect * aspect, model.components() > 1 ? Envelope{}.bump : 0});
    }
  }
  return all;
}

// Sets psi to the envelope with the least energy. Attraction is left out of that energy, so that
// the choice does not favour a collapse, unless an extra energy may stop one and bind a droplet. A
// droplet must not reach the faces of an isolated box: cut into pieces there, it would shed its own
// repulsion.
void set_best_envelope(Domain& domain, Hamiltonian& hamiltonian, std::span<Field* const> psi) {
  constexpr int kMostHalvings = 60;
  const bool may_bind = !hamiltonian.model.extra_energy.value.is(0);
  Diagnostics diagnostics(domain, hamiltonian, spectral_kinetic(domain, hamiltonian));
  EnvelopeSetter setter(domain, hamiltonian, psi);
  hamiltonian.fill(domain);

  Envelope best;
  std::pair best_rank(true, std::numeric_limits<double>::infinity());
  // Gives the energy above the best so far, in kinetic energies.
  const auto consider = [&](const Envelope& envelope) {
    setter.set(envelope);
    const DiagnosticsRow row = diagnostics.measure({{psi.begin(), psi.end()}}, {});
    const double interaction = row.at("energy_interaction") + row.at("energy_dipolar");
    const double kinetic = row.at("energy_kinetic");
    const double energy = kinetic + row.at("energy_potential") +
                          (may_bind ? interaction : std::max(interaction, 0.0));
    const bool is_spike = interaction < 0 && row.at("spectral_tail") > kResolvedTail;
    const bool is_unfit = may_bind && (is_spike || diagnostics.reaches_open_face());
    // A new best must win by a margin, so that rounding, which differs between devices, does not
    // pick among equals.
    if (std::pair(is_unfit, energy + 1e-3 * (kinetic + std::fabs(interaction))) < best_rank) {
      best_rank = {is_unfit, energy};
      best = envelope;
    }
    return (energy - best_rank.second) / kinetic;
  };

  const double shallowest = hamiltonian.kinetic.lowest_energy();
  double depth =
      std::clamp(setter.deepest_trap(), shallowest, std::ldexp(shallowest, kMostHalvings));
  while (depth >= shallowest && !(consider({.steepness = 1 / depth}) > 0.5)) depth /= 2;
  if (may_bind) std::ranges::for_each(droplets(domain.grid(), hamiltonian.model), consider);
  setter.set(best);
}

// Imprints a sunflower pattern with about half the vortices of Feynman's rule for rigid rotation.
// `rotation` is the mass times the angular velocity, over hbar.
void imprint_vortices(Domain& domain, double rotation, Field& psi) {
  constexpr double kMostVortices = 1000;
  constexpr double kGoldenAngle = 2 * std::numbers::pi / (std::numbers::phi * std::numbers::phi);
  const Expr x = Expr::coordinate(0);
  const Expr y = Expr::coordinate(1);
  const Expr n = abs_squared(kPsi.value());
  constexpr ResultName kX{"x"};
  constexpr ResultName kY{"y"};
  constexpr ResultName kR2{"r2"};
  const Reductions moments{sum_of(kNorm, n), sum_of(kX, x * n), sum_of(kY, y * n),
                           sum_of(kR2, (x * x + y * y) * n)};
  GridKernel measure_moments(domain, KernelSpec{"moments", {}, moments});

  // psi *= w / sqrt(|w|^2 + core^2), where w = x + i y is measured from the vortex.
  constexpr ScalarArg kAtX{"at_x"};
  constexpr ScalarArg kAtY{"at_y"};
  constexpr ScalarArg kCore2{"core2"};
  const Value offset(x - kAtX, (y - kAtY) * std::copysign(1.0, rotation));
  const Value imprinted = kPsi.value() * offset / sqrt(Value(abs_squared(offset) + kCore2));
  GridKernel add_vortex(domain, KernelSpec{"imprint_vortex", {{kPsi, imprinted}}});

  const Results sums = measure_moments.run({kPsi, psi}).results();
  if (sums[kNorm] == 0) return;
  const double mean_x = sums[kX] / sums[kNorm];
  const double mean_y = sums[kY] / sums[kNorm];
  const double radius2 = 3 * (sums[kR2] / sums[kNorm] - mean_x * mean_x - mean_y * mean_y);
  const int count = static_cast<int>(std::min(std::fabs(rotation) * radius2 / 2, kMostVortices));
  for (int i = 0; i < count; ++i) {
    const double distance = 0.7 * std::sqrt(radius2 * (i + 0.5) / count);
    const double core2 = radius2 / (32.0 * count);
    add_vortex.run({{kPsi, psi},
                    {kAtX, mean_x + distance * std::cos(i * kGoldenAngle + 1)},
                    {kAtY, mean_y + distance * std::sin(i * kGoldenAngle + 1)},
                    {kCore2, core2}});
  }
}

}  // namespace

void make_initial_guess(Domain& domain, const Stage& stage, const Model& model,
                        std::span<Field* const> psi) {
  Hamiltonian hamiltonian(stage, model, domain);
  set_best_envelope(domain, hamiltonian, psi);
  const double rotation = real(hamiltonian.model.rotation).constant();
  for (int a = 0; a < model.components() && rotation != 0; ++a)
    imprint_vortices(domain, model.mass[a] * rotation / model.hbar, *psi[a]);
}

}  // namespace quench::gpe
