#include "solvers/gpe/core/kinetic.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "solvers/operators/smooth_symbols.hpp"

namespace quench::gpe {

Kinetic::Kinetic(const Grid& grid, const Boundaries& boundaries, const Model& model)
    : grid_(grid), boundaries_(boundaries), model_(model) {
  for (int axis = 0; axis < grid.dimensions; ++axis) {
    if (grid.points[axis] > 1 || boundaries[axis] == Boundary::kWall) axes_.push_back(axis);
  }
  if (axes_.empty()) axes_.push_back(0);
}

Kinetic Kinetic::on_lines_of(const Mesh& mesh) const {
  Kinetic padded = *this;
  if (!mesh.split().padding()) return padded;
  const int axis = mesh.split().padding()->axis;
  const Block line = mesh.padded_block();
  padded.grid_.points[axis] = line.count[axis];
  padded.grid_.upper[axis] = grid_.lower[axis] + grid_.spacing(axis) * padded.points(axis);
  padded.boundaries_[axis] = Boundary::kPeriodic;
  padded.first_mode_[axis] = static_cast<double>(line.first[axis]);
  return padded;
}

bool Kinetic::can_be_cut(const Grid& grid, int axis) {
  return grid.points[axis] >= Index{2} * kReachOfSmoothSymbols;
}

Expr Kinetic::waves(int axis) const {
  return basis(axis) == Basis::kSine ? (Expr::index(axis) + 1) / 2
                                     : grid_.waves(axis, -first_mode_[axis]);
}

double Kinetic::wavenumber_of_one_wave(int axis) const {
  return 2 * std::numbers::pi / grid_.length(axis);
}

Expr Kinetic::wavenumber_squared(int axis) const {
  if (is_smooth(axis))
    return smooth_square(waves(axis) / points(axis)) / std::pow(grid_.spacing(axis), 2);
  return std::pow(wavenumber_of_one_wave(axis), 2) * square(waves(axis));
}

Expr Kinetic::wavenumber(int axis, double shift) const {
  const Expr count = grid_.waves(axis, shift - first_mode_[axis]);
  if (is_smooth(axis)) return smooth_wavenumber(count / points(axis)) / grid_.spacing(axis);
  return select(equal(count, -points(axis) / 2), Expr(0), count * wavenumber_of_one_wave(axis));
}

Expr Kinetic::lever(int axis) {
  if (axis == 2) return 0;
  return axis == 0 ? -Expr::coordinate(1) : Expr::coordinate(0);
}

double Kinetic::stiffness(int component) const {
  return model_.hbar * model_.hbar / (2 * model_.mass[component]);
}

Expr Kinetic::energy(int axis, int component) const {
  if (is_smooth(axis)) return stiffness(component) * wavenumber_squared(axis);
  return stiffness(component) * std::pow(wavenumber_of_one_wave(axis), 2) * square(waves(axis));
}

Expr Kinetic::rotation_energy(int axis) const {
  return -model_.hbar * real(model_.rotation) * lever(axis) * wavenumber(axis);
}

Expr Kinetic::drift_energy(int axis) const {
  return -model_.hbar * real(model_.frame_velocity[axis]) * wavenumber(axis);
}

Expr Kinetic::dispersion(int axis, int component) const {
  return energy(axis, component) + drift_energy(axis) + rotation_energy(axis);
}

Expr Kinetic::in_tail(int axis) const {
  if (grid_.points[axis] == 1) return 0;
  if (is_smooth(axis)) return smooth_tail(waves(axis) / points(axis));
  return less(points(axis), 3 * Expr::apply(Op::kAbs, waves(axis)));
}

Expr Kinetic::at_nyquist(int axis) const {
  if (is_smooth(axis)) return 0;
  return in_tail(axis) * less(points(axis) - 2, 2 * Expr::apply(Op::kAbs, waves(axis)));
}

double Kinetic::lowest_energy() const {
  double lowest = std::numeric_limits<double>::infinity();
  for (const int axis : axes_) lowest = std::min(lowest, wavenumber_of_one_wave(axis) / 2);
  return std::pow(model_.hbar * lowest, 2) / (2 * std::ranges::max(model_.mass));
}

double Kinetic::highest_energy() const {
  double highest = 0;
  for (const int axis : axes_)
    highest = std::hypot(highest, wavenumber_of_one_wave(axis) * points(axis) / 2);
  highest = std::min(highest, model_.cutoff.value_or(highest));
  return std::pow(model_.hbar * highest, 2) / (2 * std::ranges::min(model_.mass));
}

}  // namespace quench::gpe
