#include "solvers/gpe/ground_state/envelope.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "solvers/gpe/core/arguments.hpp"

namespace quench::gpe {
namespace {

constexpr ScalarArg kSteepness{"steepness"};
constexpr ScalarArg kAlong{"along"};
constexpr ScalarArg kAcross{"across"};
constexpr ScalarArg kBump{"bump"};
constexpr ScalarArg kBottoms{"bottom"};  // the least potential of each component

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

}  // namespace

Envelopes::Envelopes(Domain& domain, const Hamiltonian& hamiltonian, Diagnostics& diagnostics,
                     FieldSet psi)
    : hamiltonian_(hamiltonian),
      grid_(domain.grid()),
      diagnostics_(diagnostics),
      psi_(std::move(psi)),
      normalizer_(domain) {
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

void Envelopes::set(const Envelope& envelope) {
  // A winding is held only on a round cloud.
  const double bump = hamiltonian_.model.search.symmetry.has_winding ? 0 : envelope.bump;
  setting_.value().run({{kPsi, psi_},
                        {kSteepness, envelope.steepness},
                        {kAlong, envelope.along},
                        {kAcross, envelope.across},
                        {kBump, bump},
                        {kBottoms, bottoms_}});
  normalizer_.meet(hamiltonian_.model.norms, psi_);
}

double Envelopes::consider(const Envelope& envelope, const Cost& cost, Choice& best) {
  set(envelope);
  const DiagnosticsRow row = diagnostics_.measure({psi_}, {});
  const Energies energies{row.at("energy_kinetic"), row.at("energy_potential"),
                          row.at("energy_interaction"), long_range_energy(row)};
  const double interaction = energies.local + energies.long_range;
  // A droplet must not reach the faces of an isolated box: cut into pieces there, it would shed its
  // own repulsion.
  const bool is_unfit =
      may_bind(hamiltonian_.model) && (has_collapsed(row) || diagnostics_.reaches_open_face());
  // A new best must win by a margin, so that rounding, which differs between devices, does not pick
  // among equals.
  const double margin = 1e-3 * (energies.kinetic + std::fabs(interaction));
  if (std::pair(is_unfit, cost(energies) + margin) < std::pair(best.is_unfit, best.cost))
    best = {envelope, is_unfit, cost(energies)};
  return (cost(energies) - best.cost) / energies.kinetic;
}

void Envelopes::consider_clouds(const Cost& cost, Choice& best) {
  constexpr int kMostHalvings = 60;
  const double shallowest = hamiltonian_.kinetic.lowest_energy();
  double depth = std::clamp(deepest_, shallowest, std::ldexp(shallowest, kMostHalvings));
  while (depth >= shallowest && !(consider({.steepness = 1 / depth}, cost, best) > 0.5)) depth /= 2;
}

void Envelopes::consider_droplets(const Cost& cost, Choice& best) {
  for (const Envelope& droplet : droplets(grid_, hamiltonian_.model)) consider(droplet, cost, best);
}

// Attraction is left out of the energy, so that the choice does not favour a collapse, unless
// another term may stop one.
void Envelopes::set_lowest() {
  const bool binds = may_bind(hamiltonian_.model);
  const Cost energy = [binds](const Energies& of) {
    const double interaction = of.local + of.long_range;
    return of.kinetic + of.potential + (binds ? interaction : std::max(interaction, 0.0));
  };
  Choice best;
  consider_clouds(energy, best);
  if (binds) consider_droplets(energy, best);
  set(best.envelope);
}

void Envelopes::set_wide() {
  Choice best;
  consider_clouds(
      [](const Energies& of) {
        return of.kinetic + of.potential + std::fabs(of.local) + std::fabs(of.long_range);
      },
      best);
  set(best.envelope);
}

// A weakly bound droplet is so unlike a Gaussian that none has a low energy. But one of about the
// right density relaxes to it.
void Envelopes::set_droplet() {
  Choice best;
  consider_droplets([](const Energies& of) { return of.potential + of.local + of.long_range; },
                    best);
  set(best.envelope);
}

}  // namespace quench::gpe
