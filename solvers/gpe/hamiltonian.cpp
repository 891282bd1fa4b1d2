#include "solvers/gpe/hamiltonian.hpp"

#include <algorithm>
#include <limits>
#include <numbers>

namespace quench::gpe {

using formula::Expr;

Hamiltonian::Hamiltonian(const Grid& grid, const Boundaries& boundaries, Model model)
    : grid_(grid), boundaries_(boundaries), model_(std::move(model)) {
  for (int axis = 0; axis < grid.dimensions; ++axis) {
    if (grid.points[axis] > 1 || boundaries[axis] == Boundary::kWall) axes_.push_back(axis);
  }
  if (axes_.empty()) axes_.push_back(0);
}

Basis Hamiltonian::basis(int axis) const { return basis_of(boundaries_[axis]); }

Expr Hamiltonian::fourier_waves(int axis, double shift) const {
  const Expr mode = Expr::index(axis) + shift;
  return select(less(mode, points(axis) / 2), mode, mode - points(axis));
}

Expr Hamiltonian::waves(int axis) const {
  return basis(axis) == Basis::kSine ? (Expr::index(axis) + 1) / 2 : fourier_waves(axis, 0);
}

double Hamiltonian::energy_of_one_wave(int axis) const {
  const double k = 2 * std::numbers::pi / grid_.length(axis);
  return k * k / (2 * model_.mass);
}

Expr Hamiltonian::kinetic_energy(int axis) const {
  return energy_of_one_wave(axis) * square(waves(axis));
}

Expr Hamiltonian::momentum(int axis, double shift) const {
  const Expr count = fourier_waves(axis, shift);
  return select(equal(count, -points(axis) / 2), Expr(0),
                count * (2 * std::numbers::pi / grid_.length(axis)));
}

Expr Hamiltonian::lever(int axis) {
  if (axis == 2) return 0;
  return axis == 0 ? -Expr::coordinate(1) : Expr::coordinate(0);
}

Expr Hamiltonian::dispersion(int axis) const {
  return kinetic_energy(axis) - rotation() * lever(axis) * momentum(axis);
}

Expr Hamiltonian::in_tail(int axis) const {
  if (grid_.points[axis] == 1) return 0;
  return less(points(axis), 3 * Expr::apply(formula::Op::kAbs, waves(axis)));
}

double Hamiltonian::lowest_kinetic_energy() const {
  double lowest = std::numeric_limits<double>::infinity();
  for (const int axis : axes_) lowest = std::min(lowest, energy_of_one_wave(axis) / 4);
  return lowest;
}

double Hamiltonian::highest_kinetic_energy() const {
  double highest = 0;
  for (const int axis : axes_)
    highest += energy_of_one_wave(axis) * points(axis) * points(axis) / 4;
  return highest;
}

}  // namespace quench::gpe
