#include "solvers/gpe/evolution/top_hat_check.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "kernels/formula/neighbours.hpp"
#include "solvers/gpe/core/arguments.hpp"
#include "solvers/mesh/coordinates.hpp"
#include "solvers/operators/coefficient_jumps.hpp"

namespace quench::gpe {
namespace {

// The error of the energy, summed over the jumps on each of a cell's six faces. The errors of a
// curved edge differ in sign, and cancel in these sums.
constexpr ResultName kEnergyOfShift{"energy_of_shift"};

// A jump that moves passes every place, and its errors cancel in time.
bool has_standing_jump(const Expr& potential) {
  std::vector<Expr> switches = formula::post_order({&potential, 1});
  std::erase_if(switches, [](const Expr& node) { return !is_spatial_switch(node); });
  return !switches.empty() &&
         std::ranges::none_of(switches, [](const Expr& node) { return node.uses().scalars; });
}

// The error of the energy for each unit of a point's density, if a placed potential jumps up on
// that face of its cell. Psi would vanish at the depth l, so the force is stiffness n / l^2, where
// stiffness = hbar^2 / 2 m. That gives V n for a low step, and stiffness |psi'|^2 for a hard wall.
Expr energy_of_shift(const Expr& potential, double stiffness, const CellCoordinates& cells,
                     int face) {
  const int axis = face / 2;
  const int side = face % 2;
  const double half_cell = cells.grid().spacing(axis) / 2;
  const Expr rise = shifted(potential, axis, 2 * side - 1) - potential;
  const Expr jumps = shifted(jumps_above(potential, axis), axis, side - 1);
  const Expr cells_off = shifted(place_of_jump_above(potential, axis), axis, side - 1) - 0.5;
  const Expr depth = half_cell + Expr::apply(Op::kSqrt, stiffness / rise + half_cell * half_cell);
  return where(jumps * less(0, rise) * (1 - cells.edge(face)),
               stiffness * cells_off / square(depth), 0);
}

}  // namespace

// sum over the jumps of force x shift, with one thread for each point.
TopHatCheck::TopHatCheck(Domain& domain, const Stage& stage, const Model& model)
    : grid_(stage.grid) {
  if (!stage.checks[Check::kSampling] || !stage.evolves() || model.is_stochastic()) return;
  const CellCoordinates cells(grid_, stage.boundaries);
  const std::vector<Expr> n = densities(loads(kPsi, model.components()));
  std::array<Expr, kBoxFaces> energies;
  for (int a = 0; a < model.components(); ++a) {
    if (!has_standing_jump(real(model.potential[a]))) continue;
    const Expr potential = cells.at_centre(real(model.potential[a]));
    const double stiffness = model.hbar * model.hbar / (2 * model.mass[a]);
    for (const int axis : axes_in(grid_.long_axes() & potential.uses().axes)) {
      for (const int face : {2 * axis, 2 * axis + 1})
        energies[face] = energies[face] + n[a] * energy_of_shift(potential, stiffness, cells, face);
    }
  }
  if (std::ranges::all_of(energies, [](const Expr& energy) { return energy.is(0); })) return;
  KernelSpec spec{"top_hat_check"};
  for (int face = 0; face < kBoxFaces; ++face)
    spec.reductions.push_back(sum_of(kEnergyOfShift[face], energies[face]));
  kernel_.emplace(domain, spec);
}

ByMember<Finding> TopHatCheck::inspect(const Bindings& state, std::span<const double> energies) {
  constexpr double kWeight = 1.0 / 3;
  const Results sums = kernel_.value().run(state).results();
  return for_members(std::ssize(energies), [&](Index member) {
    std::array<double, kAxes> along{};
    for (int face = 0; face < kBoxFaces; ++face)
      along[face / 2] += std::fabs(sums.of(member)[kEnergyOfShift[face]]) * grid_.cell_volume();
    const auto worst = std::ranges::max_element(along) - along.begin();
    const double error = energies[member] > 0 ? along[worst] / energies[member] : 0;
    return Finding{
        Check::kSampling, kWeight * error,
        fmt::format("the cloud has met a jump of the potential that the points put up to half a "
                    "cell from its place along {0}, which makes an error of about {1:.2g}. Put the "
                    "jump on a face of the cells, smooth it, or use more points along {0}",
                    kAxisNames[worst], error)};
  });
}

}  // namespace quench::gpe
